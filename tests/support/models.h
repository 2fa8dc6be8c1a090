// Folders of models, written as other programs do: plain tensors, which only their names tie together.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/files.h"
#include "stiletto/files.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace stiletto {

class ModelFolder : public ScratchFolder {
 public:
  explicit ModelFolder(const std::string& config = "{}") { write("config.json", config); }

  void write(const std::string& file, const std::string& text) const { write_file_atomically(path() / file, text); }

  // The values repeat to fill the shape.
  void add(const std::string& name, DataType type, const Extents& shape, const std::vector<double>& values = {1},
           const std::string& shard = "model.safetensors") const {
    std::vector<double> all(element_count(shape));
    for (std::size_t index = 0; index < all.size(); ++index) all[index] = values[index % values.size()];
    write_tensor((path() / shard).string() + ":" + name, tensor_of(type, shape, all));
  }
};

}  // namespace stiletto
