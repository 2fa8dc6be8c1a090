#include "files/archive.h"

#include <algorithm>
#include <utility>

#include "files/elements.h"
#include "files/location.h"
#include "files/sizes.h"
#include "numeric/types.h"
#include "runtime/fail.h"
#include "runtime/spelling.h"
#include "tensor/views.h"

namespace stiletto::files {
namespace {

constexpr std::string_view note_prefix = "stiletto.";
constexpr const char *version_key = "stiletto.version", *version = "1";

std::string key_of(std::string_view kind, const std::string& name) {
  return fmt::format("{}{}.{}", note_prefix, kind, name);
}

bool is_note(const Metadata::value_type& item) { return item.first.starts_with(note_prefix); }

// A note may say that the tensor has another type of that name.
std::optional<DataType> type_named(std::string_view name) { return find_type(&TypeRow::safetensors_name, name); }

// The suffixes are those of published checkpoints.
struct Part {
  const char* suffix;
  std::optional<TensorView> OperandView::* view;
};
constexpr Part parts[] = {{"_scale", &OperandView::scales},
                          {"_zero_point", &OperandView::zero_points},
                          {"_scale_2", &OperandView::tensor_scale}};

// The shape of packed elements as bytes: their rows if those are whole bytes, or else one run.
Extents shape_in_bytes(const TensorView& view) {
  Extents shape = view.shape;
  if (shape.rank() == 0 || shape[-1] % 8 * bits_of(view.type) % 8 != 0)
    return {bytes_of(view.type, element_count(shape))};
  shape[-1] = bytes_of(view.type, shape[-1]);
  return shape;
}

}  // namespace

Archive::Archive(const SharedBytes& file) : file_(file), contents_(parse_safetensors(file)) {
  if (std::ranges::any_of(contents_.metadata, is_note) && contents_.metadata[version_key] != version)
    fail(Status::not_supported, "its {} is {}, but this release reads only {}; use the release that wrote it",
         version_key, in_quotes(contents_.metadata[version_key]), version);
  contents_.metadata.erase(version_key);
}

const std::string* Archive::note(std::string_view kind, const std::string& name) const {
  const auto found = contents_.metadata.find(key_of(kind, name));
  return found != contents_.metadata.end() ? &found->second : nullptr;
}

// The quantized tensor of which `name` is, or would be, a part.
std::optional<std::string> Archive::owner_of(const std::string& name) const {
  for (const Part& part : parts) {
    std::string owner = name.substr(0, name.rfind(part.suffix));
    if (name.ends_with(part.suffix) && is_quantized(owner)) return owner;
  }
  return std::nullopt;
}

std::vector<std::string> Archive::names() const {
  std::vector<std::string> found;
  for (const auto& [name, tensor] : contents_.tensors)
    if (!owner_of(name)) found.push_back(name);
  return found;
}

Metadata Archive::metadata() const {
  Metadata others = contents_.metadata;
  std::erase_if(others, is_note);
  return others;
}

std::string Archive::resolve(const std::string& name) const {
  if (contents_.tensors.contains(name)) return name;
  const std::vector<std::string> known = names();
  if (known.empty()) fail(Status::invalid_argument, "the file holds no tensor; give another");
  if (name.empty() && known.size() == 1) return known.front();

  constexpr std::size_t most_listed = 8;
  std::string list;
  for (std::size_t index = 0; index < std::min(known.size(), most_listed); ++index)
    list += (index > 0 ? ", " : "") + in_quotes(known[index]);
  if (known.size() > most_listed) list += fmt::format(" and {} more", known.size() - most_listed);
  if (name.empty()) fail(Status::invalid_argument, "the file holds {}; choose one, as in FILE:NAME", list);
  const std::string advice = did_you_mean(name, {known.begin(), known.end()});
  fail(Status::invalid_argument, "the file has no tensor {}{}", in_quotes(name),
       advice.empty() ? "; it holds " + list : advice);
}

std::optional<DataType> Archive::type_of(const std::string& name) const {
  const std::string* noted = note("type", name);
  return noted != nullptr ? parse_data_type(*noted) : type_named(contents_.tensors.at(name).dtype);
}

int Archive::rank_of(const std::string& name) const {
  const std::string* noted = note("shape", name);
  return noted != nullptr ? parse_sizes(*noted).rank() : static_cast<int>(contents_.tensors.at(name).shape.size());
}

Extents Archive::shape_of(const std::string& name) const {
  const std::string* noted = note("shape", name);
  return noted != nullptr ? parse_sizes(*noted) : Extents(stored(name).shape);
}

bool Archive::is_quantized(const std::string& name) const {
  return contents_.tensors.contains(name) && note("block", name) != nullptr;
}

// Booleans have a byte each, so theirs gives only the shape.
TensorView Archive::checked_view(const std::string& name) const {
  const StoredTensor& stored = contents_.tensors.at(name);
  const std::optional<DataType> type = type_of(name);
  if (!type)
    fail(Status::not_supported, "{} has the dtype {}, which Stiletto lacks; save it as another, such as BF16",
         in_quotes(name), in_quotes(stored.dtype));
  const std::string* noted_shape = note("shape", name);
  // Another program may have changed the tensor and kept the metadata.
  const std::string_view own = row_of(*type).safetensors_name;
  if (stored.dtype != (noted_shape != nullptr || own.empty() ? "U8" : own))
    fail(Status::invalid_argument, "{} has the dtype {}, but the metadata calls it {}; remove the key {}",
         in_quotes(name), in_quotes(stored.dtype), name_of(*type), in_quotes(key_of("type", name)));

  const Extents shape = shape_of(name);
  const std::string_view bytes = stored.data.bytes;
  const std::int64_t claimed =
      *type == DataType::b1 ? unpacked_bytes(*type, shape) : bytes_of(*type, element_count(shape));
  if (claimed != std::ssize(bytes))
    fail(Status::invalid_argument, "{} claims to be {}{}, which is {} bytes, but has {}; save the file again",
         in_quotes(name), name_of(*type), to_string(shape), claimed, bytes.size());
  return packed_view(bytes.data(), *type, shape);
}

Tensor Archive::load(const std::string& name) const {
  const TensorView view = checked_view(name);
  return view.type == DataType::b1 ? from_unpacked(stored(name).data.bytes, view.type, view.shape)
                                   : row_major_copy(view);
}

CheckpointTensor Archive::map(const std::string& name) const {
  const TensorView view = checked_view(name);
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(view.data) % std::max(bits_of(view.type) / 8, 1) == 0;
  if (is_aligned && view.type != DataType::b1) return {view, stored(name).data.owner};
  const auto elements = std::make_shared<const Tensor>(load(name));
  return {*elements, elements};
}

Tensor Archive::read(const std::string& name) const {
  return is_quantized(name) ? read_quantized(name).dequantize() : load(name);
}

Quantized Archive::read_quantized(const std::string& name) const {
  if (!is_quantized(name))
    fail(Status::invalid_argument, "{} is not marked as quantized; read it and its scales as tensors", in_quotes(name));
  std::vector<Tensor> owners = {load(name)};
  OperandView stored(owners.front());
  for (const Part& part : parts)
    if (contents_.tensors.contains(name + part.suffix))
      stored.*part.view = owners.emplace_back(load(name + part.suffix)).view();
  if (!stored.scales)
    fail(Status::invalid_argument, "{} is quantized, but the tensor {} is missing; copy that into the file",
         in_quotes(name), in_quotes(name + parts[0].suffix));

  Quantized result({.type = stored.data.type,
                    .block = parse_block(*note("block", name)),
                    .scale_type = stored.scales->type,
                    .zero_points = stored.zero_points.has_value(),
                    .tensor_scale = stored.tensor_scale.has_value()},
                   stored.data.shape);
  copy(stored.data, result.data);
  for (const Part& part : parts) {
    const std::optional<TensorView>&from = stored.*part.view, &to = result.*part.view;
    if (!from) continue;
    if (from->shape != to->shape || from->type != to->type)
      fail(Status::invalid_argument, "{} is {}{}, but {} needs {}{}; quantize it again", in_quotes(name + part.suffix),
           name_of(from->type), to_string(from->shape), in_quotes(name), name_of(to->type), to_string(to->shape));
    copy(*from, *to);
  }
  return result;
}

void Archive::store(const std::string& name, const TensorView& view) {
  const auto elements = std::make_shared<Tensor>(row_major_copy(view));
  SharedBytes data{bytes_in(*elements), elements};
  if (view.type == DataType::b1) {
    const auto booleans = std::make_shared<std::string>();
    append_unpacked(*booleans, *elements);
    data = {*booleans, booleans};
  }

  // The format's 4- and 6-bit floats must end on a byte.
  const std::string_view own = row_of(view.type).safetensors_name;
  const bool ends_on_byte = view.type == DataType::b1 || element_count(view.shape) % 8 * bits_of(view.type) % 8 == 0;
  const bool as_bytes = own.empty() || !ends_on_byte;
  const Extents shape = as_bytes ? shape_in_bytes(view) : view.shape;
  const std::string dtype(as_bytes ? "U8" : own);
  if (type_named(dtype) != view.type) contents_.metadata[key_of("type", name)] = identifier_of(view.type);
  if (as_bytes) contents_.metadata[key_of("shape", name)] = format_sizes(view.shape);
  contents_.tensors[name] = {dtype, {shape.begin(), shape.end()}, std::move(data)};
}

void Archive::erase(const std::string& name) {
  if (is_quantized(name))
    for (const Part& part : parts) erase(name + part.suffix);
  contents_.tensors.erase(name);
  for (const char* kind : {"type", "shape", "block"}) contents_.metadata.erase(key_of(kind, name));
}

void Archive::write(const std::string& name, const OperandView& tensor) {
  if (const std::optional<std::string> owner = owner_of(name))
    fail(Status::invalid_argument, "the name {} is for a part of the quantized {}; use another", in_quotes(name),
         in_quotes(*owner));
  if (!tensor.scales && (tensor.zero_points || tensor.tensor_scale))
    fail(Status::invalid_argument, "zero points and a tensor scale are stored only with scales; pass those too");
  erase(name);
  store(name, tensor.data);
  if (!tensor.scales) return;

  for (const Part& part : parts) {
    if (contents_.tensors.contains(name + part.suffix))
      fail(Status::invalid_argument, "the file has a tensor {}, which would be taken for a part of {}; rename one",
           in_quotes(name + part.suffix), in_quotes(name));
    erase(name + part.suffix);  // Notes may have outlived their tensor.
    if (const std::optional<TensorView>& view = tensor.*part.view) store(name + part.suffix, *view);
  }
  contents_.metadata[key_of("block", name)] = format_block(tensor.block);
  try {
    read_quantized(name);
  } catch (const Error& error) {
    fail(error.status(), "the operand could not be read back, so it is not written: {}", error.what());
  }
}

void Archive::write_metadata(const Metadata& metadata) {
  for (const auto& item : metadata) {
    if (is_note(item))
      fail(Status::invalid_argument, "the key {} starts with '{}', as only Stiletto's own do; use another",
           in_quotes(item.first), note_prefix);
    contents_.metadata[item.first] = item.second;
  }
}

std::string Archive::format() && {
  if (std::ranges::any_of(contents_.metadata, is_note)) contents_.metadata[version_key] = version;
  return format_safetensors(std::move(contents_));
}

Archive open_archive(const std::string& path, Access access) {
  return about(path, [&] { return Archive(map_file(path, access)); });
}

}  // namespace stiletto::files
