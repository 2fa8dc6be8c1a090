// The files of a model: which shards there are, and which of them holds a tensor.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "files/archive.h"
#include "files/model_json.h"

namespace stiletto::files {

struct ModelFiles {
  // `path` is a folder, an index or one safetensors file. A folder's shards are those of its index or, without one, all
  // of its safetensors files. Touches only their headers.
  ModelFiles(const std::filesystem::path& path, Access access);

  const Archive& shard_of(const std::string& tensor) const { return shards.at(weights.at(tensor)); }
  const StoredTensor& stored(const std::string& tensor) const { return shard_of(tensor).stored(tensor); }
  std::optional<DataType> type_of(const std::string& tensor) const { return shard_of(tensor).type_of(tensor); }

  // These name the tensor's file in their messages. A tensor that Stiletto itself quantized comes with its parts.
  Extents shape_of(const std::string& tensor) const;
  CheckpointTensor map(const std::string& tensor) const;

  std::filesystem::path folder;
  ModelConfig config;
  std::map<std::string, Archive> shards;  // By their names in the folder.
  WeightMap weights;
};

}  // namespace stiletto::files
