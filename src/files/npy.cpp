#include "files/npy.h"

#include <algorithm>
#include <span>

#include "files/elements.h"
#include "files/npy_header.h"
#include "numeric/codes.cuh"
#include "numeric/types.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto::files {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t version_bytes = 2;

struct Descriptor {
  DataType type;
  std::string_view text;
};

// NumPy's own types. The others go by their names, which NumPy knows once ml_dtypes is imported; numpy.save itself
// writes most of those as bare bytes, such as '<V2', and so loses the type.
// clang-format off
constexpr Descriptor descriptors[] = {
    {DataType::f64, "<f8"}, {DataType::f32, "<f4"}, {DataType::f16, "<f2"},
    {DataType::s64, "<i8"}, {DataType::s32, "<i4"}, {DataType::s16, "<i2"}, {DataType::s8, "|i1"},
    {DataType::u64, "<u8"}, {DataType::u32, "<u4"}, {DataType::u16, "<u2"}, {DataType::u8, "|u1"},
    {DataType::cf64, "<c16"}, {DataType::cf32, "<c8"}, {DataType::b1, "|b1"},
};
// numpy.save writes these two, though numpy.load cannot read them.
constexpr Descriptor broken_descriptors[] = {{DataType::e5m2, "<f1"}, {DataType::cf16, "<c4"}};
// clang-format on

// What NumPy lacks is written as a type that has all of its values.
DataType written_type(DataType type) {
  const std::optional<DataType> written = find_type(&TypeRow::numpy_name, row_of(type).numpy_name);
  if (!written)
    fail(Status::not_supported, "NumPy has no type like {}; convert to {}, or write a .safetensors file", name_of(type),
         is_complex(type) ? "cf64" : "f64");
  return *written;
}

std::string_view descriptor_of(DataType type) {
  const Descriptor* row = std::ranges::find(descriptors, type, &Descriptor::type);
  return row != std::end(descriptors) ? row->text : row_of(type).numpy_name;
}

std::string_view without_byte_order(std::string_view descriptor) {
  return descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
}

DataType type_of(std::string_view descriptor, std::optional<DataType> raw_type) {
  const std::string_view kind = without_byte_order(descriptor);
  for (const std::span<const Descriptor> table : {std::span<const Descriptor>(descriptors), {broken_descriptors}})
    for (const Descriptor& row : table)
      if (without_byte_order(row.text) == kind) return row.type;
  if (const std::optional<DataType> named = find_type(&TypeRow::numpy_name, kind)) return *named;
  if (!kind.starts_with('V'))
    fail(Status::not_supported, "the elements have type {}; save floats, integers, booleans or complex numbers",
         in_quotes(descriptor));
  if (!raw_type)
    fail(Status::invalid_argument,
         "the elements are bytes without a type ({}), as numpy.save writes those of ml_dtypes; give their type with "
         "--from, or for 'run' with --a-type and its like",
         in_quotes(descriptor));
  if (kind != fmt::format("V{}", unpacked_bytes(*raw_type, {})))
    fail(Status::invalid_argument, "the elements are bytes without a type ({}), but a {} takes {}; give the true type",
         in_quotes(descriptor), name_of(*raw_type), unpacked_bytes(*raw_type, {}));
  return *raw_type;
}

struct Sections {
  std::string_view header, elements;
};

Sections split_file(std::string_view file) {
  if (file.starts_with("PK"))
    fail(Status::invalid_argument, "this is a zip archive, as numpy.savez writes; unpack it, or use numpy.save");
  if (!file.starts_with(magic) || file.size() < magic.size() + version_bytes)
    fail(Status::invalid_argument, "it does not start as a .npy file does; save the array with numpy.save");
  const int major = static_cast<u8>(file[magic.size()]), minor = static_cast<u8>(file[magic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0)
    fail(Status::not_supported, "the format's version is {}.{}; save the array as 1.0, 2.0 or 3.0", major, minor);
  file.remove_prefix(magic.size() + version_bytes);

  const std::size_t length_bytes = major == 1 ? 2 : 4;
  if (file.size() < length_bytes) fail(Status::invalid_argument, "it ends before its header; copy it again");
  const std::size_t length = load_code(8 * static_cast<int>(length_bytes), file.data(), 0);
  file.remove_prefix(length_bytes);
  if (length > max_npy_header_bytes)
    fail(Status::invalid_argument, "the header claims {} bytes, but at most {} are accepted; save a plain array",
         length, max_npy_header_bytes);
  if (length > file.size())
    fail(Status::invalid_argument, "the header claims {} bytes, but only {} follow; copy the file again", length,
         file.size());
  return {file.substr(0, length), file.substr(length)};
}

void swap_byte_order(const Tensor& tensor) {
  const std::size_t part_bytes = format_of(tensor.view().type).bits / 8;
  if (part_bytes < 2) return;
  const std::span bytes(static_cast<char*>(tensor.view().data), bytes_in(tensor).size());
  for (std::size_t start = 0; start < bytes.size(); start += part_bytes)
    std::ranges::reverse(bytes.subspan(start, part_bytes));
}

Extents reversed(const Extents& extents) {
  Extents result = extents;
  for (int axis = 0; axis < extents.rank(); ++axis) result[axis] = extents[-1 - axis];
  return result;
}

// Fortran order is the row-major order of the reversed shape.
Tensor reverse_axes(const TensorView& stored) {
  const TensorView view{stored.data, stored.type, reversed(stored.shape), reversed(stored.strides)};
  Tensor result(view.type, view.shape, view.shape.rank() == 2 ? Layout::column_major : Layout::row_major);
  copy(view, result);
  return result;
}

bool is_column_major_matrix(const TensorView& view) {
  return view.shape.rank() == 2 && view.shape[0] > 1 && view.shape[1] > 1 && view.interleave.group == 1 &&
         view.strides == packed_strides(view.shape, Layout::column_major);
}

}  // namespace

Tensor parse_npy(std::string_view file, std::optional<DataType> raw_type) {
  const Sections sections = split_file(file);
  const NpyHeader header = parse_npy_header(sections.header);
  const DataType type = type_of(header.descriptor, raw_type);
  const std::int64_t claimed = unpacked_bytes(type, header.shape), held = std::ssize(sections.elements);
  if (claimed != held)
    fail(Status::invalid_argument, "the header claims {}{}, which is {} bytes, but {} follow; {}", name_of(type),
         stiletto::to_string(header.shape), claimed, held,
         claimed > held ? "copy the file again" : "save one array in each file");

  Tensor stored = from_unpacked(sections.elements, type, header.fortran_order ? reversed(header.shape) : header.shape);
  if (header.descriptor.starts_with('>')) swap_byte_order(stored);
  return header.fortran_order ? reverse_axes(stored) : stored;
}

std::string format_npy(const TensorView& view) {
  const DataType type = written_type(view.type);
  const bool fortran_order = is_column_major_matrix(view);
  const Tensor elements = converted(fortran_order ? view.transposed() : view, type);

  // Version 1.0 has room for any header of ours. Blanks and a line break align the elements.
  constexpr std::size_t alignment = 64, prefix_bytes = magic.size() + version_bytes + sizeof(u16);
  std::string header = to_string(NpyHeader{descriptor_of(type), fortran_order, view.shape});
  header.resize(round_up(prefix_bytes + header.size() + 1, alignment) - prefix_bytes, ' ');
  header.back() = '\n';
  std::string file = std::string(magic) + std::string{1, 0, 0, 0} + header;
  store_word(&file[prefix_bytes - sizeof(u16)], 0, static_cast<u16>(header.size()));
  append_unpacked(file, elements);
  return file;
}

}  // namespace stiletto::files
