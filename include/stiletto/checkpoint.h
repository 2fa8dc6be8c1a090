// Models as they are published: safetensors files beside a config.json. docs/checkpoints.md lists the formats.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "stiletto/arguments.h"

namespace stiletto {

// A tensor in its stored shape, which for a linear layer's weight is [out, in]. A quantized one has scales, in F32.
struct CheckpointTensor : OperandView {
  std::shared_ptr<const void> owner;  // Keeps the views valid, also after the checkpoint is gone.
};

// It is cheap to copy, and any number of threads may read at once.
class Checkpoint {
 public:
  // `path` is a model's folder, an index of shards, or one safetensors file. Reads the config and the headers, and
  // throws unless every quantized weight has scales that fit it.
  explicit Checkpoint(std::string_view path);

  // Sorted, and without the scales of weights.
  const std::vector<std::string>& names() const;

  // The contents of config.json, or "{}".
  const std::string& config() const;

  // On the host, elements stay in the mapped file and are fetched where they are touched. Writing to them never changes
  // the file.
  CheckpointTensor read(const std::string& name, Device device = {}) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace stiletto
