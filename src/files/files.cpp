#include "stiletto/files.h"

#include <filesystem>
#include <optional>
#include <utility>

#include "files/archive.h"
#include "files/csv.h"
#include "files/elements.h"
#include "files/location.h"
#include "files/npy.h"
#include "numeric/types.h"
#include "quantize/checks.h"
#include "runtime/file_lock.h"
#include "runtime/files.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

using files::Archive;
using files::FileFormat;
using files::Location;

Tensor read_binary(const Location& location, const files::SharedBytes& file, const ReadOptions& options) {
  if (location.format == FileFormat::npy) return files::parse_npy(file.bytes, options.type);
  const Archive archive(file);
  return archive.read(archive.resolve(location.name));
}

// An empty file, as mktemp leaves, has nothing to keep.
Archive existing_archive(const std::string& path) {
  std::error_code missing;
  const bool has_contents = std::filesystem::file_size(path, missing) > 0 && !missing;
  return has_contents ? Archive(files::map_file(path)) : Archive();
}

// Links are followed. Empty if the path cannot be resolved, which the writing then reports.
std::filesystem::path folder_of(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path folder =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored).parent_path();
  return std::filesystem::is_directory(folder, ignored) ? folder : "";
}

std::string file_with(const Location& location, const OperandView& tensor, const Metadata& metadata) {
  check_any_view(tensor.data, "the tensor");
  quantization::check_is_dense(tensor, "the tensor");
  if (tensor.order || (tensor.form.conjugated && is_complex(tensor.data.type)))
    fail(Status::invalid_argument, "the tensor {}, which a file cannot say; write its values, or its parts one by one",
         tensor.order ? "has an order" : "is conjugated");
  if (location.format == FileFormat::safetensors) {
    Archive archive = existing_archive(location.path);
    archive.write(location.name.empty() ? "tensor" : location.name, tensor);
    archive.write_metadata(metadata);
    return std::move(archive).format();
  }
  if (tensor.scales || tensor.zero_points || tensor.tensor_scale || !metadata.empty())
    fail(Status::invalid_argument, "the format has no room for {}; write a .safetensors file",
         metadata.empty() ? "scales" : "metadata");
  if (location.format == FileFormat::npy) return files::format_npy(tensor.data);
  return files::format_csv(tensor.data, location.format == FileFormat::tsv ? '\t' : ',');
}

}  // namespace

Tensor read_tensor(std::string_view location, const ReadOptions& options) {
  const Location place = files::parse_location(location);
  return files::about(place.path, [&] {
    const files::SharedBytes file = files::map_file(place.path);
    if (place.is_text()) return files::parse_csv(file.bytes, options);
    const Tensor stored = read_binary(place, file, options);
    return options.type ? files::converted(stored, *options.type, options.conversion) : stored;
  });
}

Quantized read_quantized(std::string_view location) {
  const Location place = files::parse_location(location);
  if (place.format != FileFormat::safetensors)
    fail(Status::invalid_argument, "{}: only a .safetensors file holds a quantized tensor; use read_tensor", location);
  const Archive archive = files::open_archive(place.path);
  return files::about(place.path, [&] { return archive.read_quantized(archive.resolve(place.name)); });
}

void write_tensor(std::string_view location, const OperandView& tensor, const Metadata& metadata) {
  const Location place = files::parse_location(location);
  // Another writer's tensor would be lost between our reading the archive and replacing it. The lock is on the folder,
  // which leaves no litter. Where it cannot be had, a single writer must still work.
  std::optional<FileLock> turn;
  if (place.format == FileFormat::safetensors) turn.emplace(folder_of(place.path));
  write_file_atomically(place.path, files::about(place.path, [&] { return file_with(place, tensor, metadata); }));
}

std::vector<std::string> read_tensor_names(std::string_view path) {
  return files::open_archive(std::string(path)).names();
}

Metadata read_metadata(std::string_view path) { return files::open_archive(std::string(path)).metadata(); }

}  // namespace stiletto
