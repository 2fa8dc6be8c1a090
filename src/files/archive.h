// A safetensors file as Stiletto's tensors. What the format cannot say is noted in its metadata:
//
//   stiletto.version     "1", of these notes
//   stiletto.type.NAME   "s4": the type, where the format has none like it
//   stiletto.shape.NAME  "3x5": the shape, where the elements are stored as plain bytes
//   stiletto.block.NAME  "1x128": NAME holds codes, NAME_scale their scales, and NAME_zero_point and NAME_scale_2 (the
//                        tensor scale) belong to it if they exist
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "files/safetensors.h"
#include "stiletto/checkpoint.h"
#include "stiletto/files.h"

namespace stiletto::files {

class Archive {
 public:
  Archive() = default;
  explicit Archive(const SharedBytes& file);

  const SharedBytes& file() const { return file_; }

  // Without the parts of quantized tensors, and without the notes.
  std::vector<std::string> names() const;
  Metadata metadata() const;

  // `name` if there is such a tensor or, for an empty one, the name of the only tensor. Throws otherwise.
  std::string resolve(const std::string& name) const;

  // These take a resolved name. There is no type if Stiletto has none like the file's.
  std::optional<DataType> type_of(const std::string& name) const;
  int rank_of(const std::string& name) const;
  Extents shape_of(const std::string& name) const;
  bool is_quantized(const std::string& name) const;
  Tensor read(const std::string& name) const;  // In f32, if it is quantized.
  Quantized read_quantized(const std::string& name) const;

  // The elements where they lie, and what keeps them there. They are a copy only if they are misaligned, or booleans.
  CheckpointTensor map(const std::string& name) const;
  const StoredTensor& stored(const std::string& name) const { return contents_.tensors.at(name); }

  // Each replaces what has the same name.
  void write(const std::string& name, const OperandView& tensor);
  void write_metadata(const Metadata& metadata);

  std::string format() &&;

 private:
  const std::string* note(std::string_view kind, const std::string& name) const;
  std::optional<std::string> owner_of(const std::string& name) const;
  TensorView checked_view(const std::string& name) const;
  Tensor load(const std::string& name) const;
  void store(const std::string& name, const TensorView& view);
  void erase(const std::string& name);

  SharedBytes file_;
  Safetensors contents_;
};

// Maps the file, and names it in messages.
Archive open_archive(const std::string& path, Access access = Access::read);

}  // namespace stiletto::files
