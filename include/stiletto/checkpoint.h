// Models as they are published: safetensors files beside a config.json. docs/checkpoints.md lists the formats.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stiletto/arguments.h"

namespace stiletto {

// A linear layer's weight has the shape [out, in], however its file packs it. Quantized ones lie as `gemm` reads them
// in place.
struct CheckpointTensor : OperandView {
  std::shared_ptr<const void> owner;  // Keeps the views valid, also after the checkpoint is gone.
};

// The part of a tensor that one of several devices holds. It may cut scale blocks anywhere.
struct Shard {
  struct Interval {
    std::int64_t begin = 0;
    std::optional<std::int64_t> end = {};  // By default that of the axis.
  };

  Interval rows = {}, columns = {};  // The last two axes. A vector, such as a bias, has only rows.
  Interval entries = {};             // The first axis of a tensor that is stored with three.
};

// It is cheap to copy, and any number of threads may read at once.
class Checkpoint {
 public:
  // `path` is a model's folder, an index of shards, or one safetensors file. Reads the config and the headers, and
  // throws unless every quantized weight has all its parts, in shapes that fit.
  explicit Checkpoint(std::string_view path);

  // Sorted. The tensors that make up a quantized weight have one name, that of the weight before it was quantized.
  const std::vector<std::string>& names() const;

  // The contents of config.json, or "{}".
  const std::string& config() const;

  // Without reading the tensor.
  Extents shape_of(const std::string& name) const;

  // On the host, elements that need no repacking stay in the mapped file and are fetched where they are touched.
  // Writing to them never changes the file.
  CheckpointTensor read(const std::string& name, Device device = {}, const Shard& shard = {}) const;

  // Tensors of one shape and format, such as the weights of a layer's experts, along a new first axis.
  CheckpointTensor stack(const std::vector<std::string>& names, Device device = {}, const Shard& shard = {}) const;

  // These replace the contents of an operand that has the parts, types, shapes and block that they would give, with any
  // strides and on any device. No address changes, so a captured graph sees the new weights. Work that uses the operand
  // must have ended; the copy has when they return.
  void read_into(const std::string& name, const OperandView& to, const Shard& shard = {}) const;
  void stack_into(const std::vector<std::string>& names, const OperandView& to, const Shard& shard = {}) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace stiletto
