#include <filesystem>

#include "cli/command_line.h"
#include "cli/quantize_model.h"
#include "cli/rewrite.h"
#include "cli/summary.h"
#include "files/location.h"
#include "files/sizes.h"
#include "numeric/types.h"
#include "profiler/text.h"
#include "runtime/fail.h"

namespace stiletto::cli {
namespace {

constexpr std::string_view introduction = R"(Usage: stiletto quantize FILE --to=SCHEME [--output=FILE.safetensors]
       stiletto quantize MODEL_DIR OUT_DIR [--block=128x128] [--skip=PATTERNS]

Turns a matrix of floats, or a batch of them, into codes and scales, and reports the error. 'stiletto run' takes the
output as it is, and 'stiletto convert' turns it back into floats. From one .safetensors file to another, with no tensor
named, every matrix of floats of 16 bits or more is quantized and the rest is copied.

The second form writes a whole model as a block-FP8 checkpoint, and reports each layer's error. It converts the linear
layers of the model's numbered blocks, and leaves embeddings, norms, heads and routers as they are.
)";

// The scheme's name, and what the other flags change about it.
struct Request {
  std::optional<QuantizationScheme> named;
  std::optional<Block> block;
  std::optional<DataType> scale_type;
  std::optional<bool> power_of_two, zero_points, tensor_scale;

  QuantizationScheme scheme() const {
    if (!named)
      fail(Status::invalid_argument, "the scheme is missing; add --to=SCHEME, such as --to=e4m3 or --to=nvfp4");
    if (power_of_two == false && scale_type.value_or(named->scale_type) == DataType::ue8m0)
      fail(Status::invalid_argument, "--power-of-two=false: ue8m0 holds nothing else; choose another --scale-type");
    return {.type = named->type,
            .block = block.value_or(named->block),
            .scale_type = scale_type.value_or(named->scale_type),
            .power_of_two = power_of_two.value_or(named->power_of_two),
            .zero_points = zero_points.value_or(named->zero_points),
            .tensor_scale = tensor_scale.value_or(named->tensor_scale)};
  }
};

Rewritten quantized(const Tensor& source, const QuantizationScheme& scheme) {
  const Quantized result = stiletto::quantize(source, scheme);
  return {result, fmt::format("{} from {}, scales {} for blocks of {}; {}", describe(result.data),
                              name_of(source.view().type), describe(*result.scales), files::format_block(result.block),
                              measure_error(source, result.dequantize()).describe())};
}

bool is_wide_float_matrix(const files::Archive& archive, const std::string& name) {
  const std::optional<DataType> type = archive.type_of(name);
  const int rank = archive.rank_of(name);
  return type && format_of(*type).is_float() && !is_complex(*type) && bits_of(*type) >= 16 && (rank == 2 || rank == 3);
}

bool names_a_model(const Words& paths) {
  std::error_code ignored;
  return !paths.empty() && (std::filesystem::is_directory(paths.front(), ignored) ||
                            (paths.size() == 2 && !files::as_location(paths.front())));
}

void check_model_words(const Words& words, const Words& paths) {
  for (const std::string_view word : words)
    if (word.starts_with("--") && !word.starts_with("--block") && !word.starts_with("--skip="))
      fail(Status::invalid_argument, "{} is for files; a model takes OUT_DIR, --block and --skip", word);
  if (paths.size() != 2)
    fail(Status::invalid_argument, "write 'stiletto quantize MODEL_DIR OUT_DIR', with two folders");
}

}  // namespace

ExitStatus quantize(const Words& words) {
  Request request;
  Words skipped;
  Rewrite job{.is_wanted = is_wide_float_matrix};
  CommandLine line(introduction);
  line.add("to", "SCHEME", "mxfp8, mxfp6, mxfp4, nvfp4, or the codes' type, such as e4m3, s8 or u4",
           [&](std::string_view text) { request.named = parse_scheme(text); });
  line.add("block", "BLOCK", "What shares a scale: tensor, row, column or ROWSxCOLUMNS; a type's default is tensor",
           [&](std::string_view text) { request.block = files::parse_block(text); });
  line.add_type("scale-type", "A type's default is f32", request.scale_type);
  line.add_switch("power-of-two", "Round each scale up to one", request.power_of_two);
  line.add_switch("zero-points", "Give each block of integers one, as unsigned types always have", request.zero_points);
  line.add_switch("tensor-scale", "Add an f32 factor for each matrix, as nvfp4 has", request.tensor_scale);
  line.add_type("from", "Read as this type first, which an untyped .npy file needs", job.reading.type);
  line.add_text("output", "FILE", "By default only the error is reported", job.output);
  line.add("skip", "PATTERNS", "A model's layers to leave too, such as down_proj, layers.0 or 'vision*'",
           [&](std::string_view text) {
             for (const std::string_view pattern : profiler::split(text, ',')) skipped.push_back(pattern);
           });
  line.allow_repeats();
  line.add_csv_flags(job.reading.csv);
  const std::optional<Words> given = line.parse(words);
  if (!given) return ExitStatus::success;
  if (names_a_model(*given)) {
    check_model_words(words, *given);
    quantize_model(given->front(), given->back(), request.block.value_or(Block{128, 128}), skipped);
    return ExitStatus::success;
  }
  if (!skipped.empty()) fail(Status::invalid_argument, "--skip is for a model's folder; of a file, name one tensor");
  if (given->size() != 1)
    fail(Status::invalid_argument, "there are {} files to quantize; give one, and --output=FILE to write another",
         given->size());

  job.input = given->front();
  job.change = [scheme = request.scheme()](const Tensor& source) { return quantized(source, scheme); };
  rewrite(job);
  return ExitStatus::success;
}

}  // namespace stiletto::cli
