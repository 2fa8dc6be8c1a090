#pragma once

#include <filesystem>

#include "cli/commands.h"
#include "stiletto/block.h"

namespace stiletto::cli {

// Writes the model as a block-FP8 checkpoint into a new folder, and prints each layer's error.
void quantize_model(const std::filesystem::path& input, const std::filesystem::path& output, Block block,
                    const Words& skipped_patterns);

}  // namespace stiletto::cli
