// A shard's header follows from shapes alone, so each band of a weight's rows is read, quantized and written by itself.
// Memory holds one mapped tensor and a band for each thread, however large the model is.
#include "cli/quantize_model.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "cli/draft_folder.h"
#include "cli/linear_layers.h"
#include "cli/summary.h"
#include "files/elements.h"
#include "files/location.h"
#include "files/sizes.h"
#include "numeric/types.h"
#include "profiler/reports/escaping.h"
#include "profiler/reports/progress_bar.h"
#include "profiler/reports/terminal.h"
#include "quantize/job.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"
#include "runtime/threads.h"
#include "tensor/views.h"

namespace stiletto::cli {
namespace {

namespace fs = std::filesystem;
using files::ModelFiles;

// Copies of the weights would contradict the new config.
constexpr std::string_view weight_extensions[] = {".bin",  ".pt",      ".pth",  ".ckpt",      ".h5",    ".ot",
                                                  ".gguf", ".msgpack", ".onnx", ".onnx_data", ".tflite"};

struct OtherFiles {
  std::vector<fs::path> copied, left_out;
};

OtherFiles other_files(const ModelFiles& model) {
  OtherFiles others;
  for (fs::recursive_directory_iterator entry(model.folder), end; entry != end; ++entry) {
    const fs::path path = entry->path().lexically_relative(model.folder);
    const std::string name = path;
    if (entry->is_directory() && path.filename().native().starts_with('.')) entry.disable_recursion_pending();
    if (entry->is_directory() && !entry->is_symlink()) continue;
    if (model.shards.contains(name) || name == files::config_file || name.ends_with(files::index_suffix)) continue;
    const bool has_weights = std::ranges::count(weight_extensions, path.extension().native()) > 0 ||
                             name.ends_with(".index.json") || (entry.depth() == 0 && name.ends_with(".safetensors"));
    (has_weights || !entry->is_regular_file() ? others.left_out : others.copied).push_back(path);
  }
  std::ranges::sort(others.left_out);
  return others;
}

std::string scales_of(const std::string& weight) { return weight + "_scale_inv"; }

std::string_view bytes_at(const TensorView& packed) {
  return {static_cast<const char*>(packed.data), byte_span(packed).size()};
}

std::size_t tensor_bytes(const ModelFiles& model) {
  std::size_t total = 0;
  for (const auto& [name, shard] : model.weights) total += model.shards.at(shard).stored(name).data.bytes.size();
  return total;
}

// Any thread may advance it.
class ByteProgress {
 public:
  explicit ByteProgress(std::int64_t total) : total_(total) { advance(0); }

  void advance(std::int64_t bytes) {
    constexpr std::int64_t megabyte = 1'000'000;
    const std::scoped_lock lock(mutex_);
    done_ += bytes;
    bar_.update(done_ / megabyte, total_ / megabyte);
  }

 private:
  std::mutex mutex_;
  std::int64_t total_, done_ = 0;
  profiler::ProgressBar bar_{"MB"};
};

class Writer {
 public:
  Writer(const ModelFiles& model, const LayerChoice& choice, Block block, const DraftFolder& folder)
      : model_(model), choice_(choice), block_(block), folder_(folder), progress_(tensor_bytes(model)) {}

  void write_shard(const std::string& shard_name) {
    const files::Archive& shard = model_.shards.at(shard_name);
    std::vector<std::string> names = shard.names();
    std::erase_if(names, [&](const std::string& name) { return model_.weights.at(name) != shard_name; });
    const std::map<std::string, files::TensorEntry> entries = entries_for(shard, names);
    Metadata metadata = shard.metadata();
    metadata.emplace("format", "pt");  // Older versions of transformers insist on it.
    const files::SafetensorsLayout layout = files::lay_out_safetensors(entries, metadata);

    const DraftFolder::File file(folder_, shard_name);
    file.write(0, layout.header);
    for (const std::string& name : names) {
      if (choice_.converted.contains(name)) {
        errors[name] = write_quantized(shard, name, file, layout);
      } else {
        write_unchanged(shard.stored(name).data.bytes, file, layout.offsets.at(name));
      }
      files::release_pages(shard.file());
    }
    file.finish();
    for (const auto& [name, entry] : entries) weights[name] = shard_name;
    written_bytes += layout.file_bytes - layout.header.size();
  }

  std::map<std::string, RoundingError> errors;
  files::WeightMap weights;
  std::size_t written_bytes = 0;

 private:
  std::map<std::string, files::TensorEntry> entries_for(const files::Archive& shard,
                                                        const std::vector<std::string>& names) const {
    std::map<std::string, files::TensorEntry> entries;
    for (const std::string& name : names) {
      const files::StoredTensor& stored = shard.stored(name);
      entries[name] = {stored.dtype, stored.shape, stored.data.bytes.size()};
      if (!choice_.converted.contains(name)) continue;
      const Extents shape(stored.shape), scales = quantization::shape_of_scales(shape, block_);
      entries[name] = {"F8_E4M3", stored.shape, static_cast<std::size_t>(element_count(shape))};
      entries[scales_of(name)] = {"F32", {scales[0], scales[1]}, element_count(scales) * sizeof(float)};
    }
    return entries;
  }

  void write_unchanged(std::string_view bytes, const DraftFolder::File& file, std::size_t offset) {
    constexpr std::size_t piece = 1 << 23;
    for (std::size_t first = 0; first < bytes.size(); first += piece) {
      file.write(offset + first, bytes.substr(first, piece));
      progress_.advance(std::min(piece, bytes.size() - first));
    }
  }

  RoundingError write_quantized(const files::Archive& shard, const std::string& name, const DraftFolder::File& file,
                                const files::SafetensorsLayout& layout) {
    const CheckpointTensor weight = files::about(model_.folder, [&] { return shard.map(name); });
    const DataType type = weight.data.type;
    const std::int64_t rows = weight.data.shape[0], columns = weight.data.shape[1];
    const std::int64_t band_rows = round_up(std::int64_t{128}, std::min(block_.rows, rows));
    std::vector<RoundingError> parts(divide_up(rows, band_rows));
    parallel_for(std::ssize(parts), [&](std::int64_t index) {
      const std::int64_t first = index * band_rows, start = bytes_of(type, first * columns);
      const TensorView band =
          packed_view(&bytes_at(weight.data)[start], type, {std::min(band_rows, rows - first), columns});
      const Quantized result = stiletto::quantize(band, {.block = block_});
      if (!std::ranges::all_of(read_values(*result.scales), [](double scale) { return std::isfinite(scale); }))
        fail(Status::invalid_argument, "{} holds NaN or infinity, which has no scale; leave it as it is with --skip",
             files::in_quotes(name));
      file.write(layout.offsets.at(name) + first * columns, bytes_at(result.data));
      file.write(layout.offsets.at(scales_of(name)) + first / block_.rows * result.scales->shape[1] * sizeof(float),
                 bytes_at(*result.scales));
      parts[index] = measure_error(band, result.dequantize());
      progress_.advance(bytes_at(band).size());
    });
    RoundingError whole;
    for (const RoundingError& part : parts) whole.add(part);
    return whole;
  }

  const ModelFiles& model_;
  const LayerChoice& choice_;
  Block block_;
  const DraftFolder& folder_;
  ByteProgress progress_;
};

void check_input(const ModelFiles& model, const LayerChoice& choice) {
  for (const auto& [name, shard] : model.weights)
    if (model.shards.at(shard).is_quantized(name) ||
        (choice.converted.contains(name) && model.weights.contains(scales_of(name))))
      fail(Status::invalid_argument, "{} has scales already; start from the model in BF16, F16 or F32",
           files::in_quotes(name));
}

std::string report_of(const ModelFiles& model, const LayerChoice& choice, const Writer& writer) {
  std::string report;
  for (const auto& [name, shard] : model.weights) {
    const std::string shown = profiler::printable(name);
    if (choice.kept.contains(name)) report += fmt::format("{}: kept, {}\n", shown, choice.kept.at(name));
    if (choice.converted.contains(name)) report += fmt::format("{}: {}\n", shown, writer.errors.at(name).describe());
  }
  const auto& [name, worst] =
      *std::ranges::max_element(writer.errors, {}, [](const auto& entry) { return entry.second.relative(); });
  return report + fmt::format(
                      "\nConverted {} of {} tensors: {:.1f} MB from {:.1f} MB. The largest relative RMS error is "
                      "{:.3g}, in {}\n",
                      choice.converted.size(), model.weights.size(), static_cast<double>(writer.written_bytes) / 1e6,
                      static_cast<double>(tensor_bytes(model)) / 1e6, worst.relative(), profiler::printable(name));
}

}  // namespace

void quantize_model(const fs::path& input, const fs::path& output, Block block, const Words& skipped_patterns) {
  if (block.rows == Block::whole || block.columns == Block::whole)
    fail(Status::invalid_argument, "--block is {}, but a model needs two sizes, such as 128x128",
         files::format_block(block));
  const ModelFiles model(input, files::Access::read);
  const fs::path config_path = model.folder / files::config_file;
  if (!fs::exists(config_path))
    fail(Status::invalid_argument, "{} is missing; give the folder of a whole model", config_path.string());
  if (!model.config.schemes.empty())
    fail(Status::invalid_argument, "{} is quantized already; start from the model in BF16, F16 or F32", input.string());
  const LayerChoice choice = choose_layers(model, skipped_patterns);
  check_input(model, choice);
  const std::string config = files::about(
      config_path, [&] { return files::with_block_fp8(model.config.text, block, unconverted_modules(model, choice)); });
  const OtherFiles others = other_files(model);

  const std::string report = [&] {
    const DraftFolder folder(output);
    for (const fs::path& name : others.copied)
      folder.add_file(name, files::about(input / name, [&] { return files::map_file(input / name); }).bytes);
    Writer writer(model, choice, block, folder);
    for (const auto& [name, shard] : model.shards) writer.write_shard(name);
    if (model.shards.size() > 1 || !model.shards.contains("model.safetensors"))
      folder.add_file(std::string("model") + files::index_suffix,
                      files::format_index(writer.weights, writer.written_bytes));
    folder.add_file(files::config_file, config);  // Last, so that not even a draft that a crash leaves is a model.
    folder.publish();
    return report_of(model, choice, writer);
  }();
  profiler::show(report);
  for (const fs::path& name : others.left_out)
    fmt::print("Left out '{}', which holds other weights or is no plain file\n", profiler::printable(name.string()));
  fmt::print("Wrote '{}'\n", profiler::printable(output.string()));
}

}  // namespace stiletto::cli
