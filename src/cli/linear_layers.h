// Which tensors of a model are the [out, in] weights of linear layers. The files name no classes, so this goes by names
// and shapes, and leaves alone what is in doubt: an unconverted layer costs memory, a wrongly converted one the model.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "files/model_files.h"

namespace stiletto::cli {

struct LayerChoice {
  std::set<std::string> converted;
  std::map<std::string, std::string_view> kept;  // Every other tensor of two axes or more, with the reason.
};

// A pattern matches whole parts of a name, between its dots, and may have wildcards. Throws for one that matches
// nothing, and if nothing is left to convert.
LayerChoice choose_layers(const files::ModelFiles& model, const Words& skipped_patterns);

// What tells transformers and vLLM to leave the kept layers in their own type.
std::vector<std::string> unconverted_modules(const files::ModelFiles& model, const LayerChoice& choice);

}  // namespace stiletto::cli
