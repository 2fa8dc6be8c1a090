#include "stiletto/quantize.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <bit>

#include "definition.h"
#include "quantize/job.h"
#include "runtime/memory.h"
#include "runtime/stream.h"
#include "runtime/threads.h"
#include "stiletto/convert.h"
#include "stiletto/fill.h"
#include "support/backends.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace stiletto {
namespace {

using Type = DataType;
using testing::Each;

struct Case {
  QuantizationScheme scheme;
  Extents shape;
  Type type = Type::bf16;
  Layout layout = Layout::row_major;
  bool with_transpose = false;
};

// Each path of the tile kernel, then the passes by packet and by element. All have partial blocks or tiles.
std::vector<Case> cases() {
  const QuantizationScheme fp8 = {Type::e4m3, {1, 128}},
                           int4 = {.type = Type::u4, .block = {1, 64}, .scale_type = Type::f16, .zero_points = true};
  return {{fp8, {2, 11, 1000}},
          {fp8, {2, 136, 264}, Type::bf16, Layout::row_major, true},
          {fp8, {136, 144}, Type::bf16, Layout::column_major},
          {{Type::e4m3, {128, 128}}, {264, 136}, Type::f32, Layout::row_major, true},
          {{.type = Type::s8, .block = {32, 16}, .zero_points = true}, {2, 70, 136}, Type::f16},
          {parse_scheme("mxfp6"), {2, 9, 200}, Type::f16},
          {parse_scheme("nvfp4"), {2, 24, 40}, Type::bf16, Layout::row_major, true},
          {int4, {9, 200}},
          {{.type = Type::e5m2, .block = Block::per_row(), .power_of_two = true}, {2, 13, 520}},
          {{Type::s4, {3, 5}, Type::bf16}, {2, 37, 531}, Type::f64},
          {{Type::e4m3, Block::per_column()}, {45, 27}, Type::f32, Layout::column_major}};
}

// Normal values. The first entry also has rows of zeros, of tiny and of huge values, NaN and infinity.
Tensor input_of(const Case& test) {
  const Tensor input(test.type, test.shape, test.layout);
  fill(input, Distribution::gaussian(0.3, 2), 7);
  std::vector<double> values = read_values(input);
  const i64 columns = test.shape[-1];
  for (i64 column = 0; column < columns; ++column) {
    values[column] = column % 2 == 0 ? 0.0 : -0.0;
    values[columns + column] *= 0x1p-122;
    if (column < 20) values[2 * columns + column] *= 0x1p110;
  }
  values[3 * columns + 1] = NAN;
  values[4 * columns + 17] = -INFINITY;
  values[8 * columns + 3] = -0.0;
  write_values(values, input);
  return input;
}

testing::AssertionResult holds(const std::optional<TensorView>& view, const std::vector<double>& expected) {
  const std::vector<double> actual = view ? read_values(*view) : std::vector<double>();
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  for (std::size_t i = 0; i < actual.size(); ++i)
    if (std::bit_cast<u64>(actual[i]) != std::bit_cast<u64>(expected[i]) &&
        !(std::isnan(actual[i]) && std::isnan(expected[i])))
      return testing::AssertionFailure() << fmt::format("value {} is {}, not {}", i, actual[i], expected[i]);
  return testing::AssertionSuccess();
}

void expect_definition(const OperandView& actual, const Definition& expected) {
  EXPECT_TRUE(holds(actual.tensor_scale, expected.tensor_scales));
  EXPECT_TRUE(holds(actual.scales, expected.scales));
  EXPECT_TRUE(holds(actual.zero_points, expected.zero_points));
  EXPECT_TRUE(holds(actual.data, expected.codes));
}

Tensor tensor_of(const std::vector<double>& values, Type type, const Extents& shape, Device device) {
  Tensor tensor(type, shape, Layout::row_major, device);
  write_values(values, tensor);
  return tensor;
}

// On the host only the pages that are touched count, so this may exceed the machine's memory.
std::shared_ptr<void> reserve(Device device, std::size_t bytes) {
  if (device.is_cuda()) return allocate(device, bytes);
  void* const data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  return {data, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

class Quantize : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Quantize);

TEST_P(Quantize, FollowsTheDefinitionToTheBit) {
  const std::vector<Case> all = cases();
  // Side by side, so that their kernels compile together.
  parallel_for(std::ssize(all), [&](i64 index) {
    const Case& test = all[index];
    SCOPED_TRACE(fmt::format("case {}", index));
    const Tensor input = input_of(test), resident = input.to(device());
    const auto [direct, transposed] = test.with_transpose ? quantize_with_transpose(resident, test.scheme)
                                                          : std::pair(quantize(resident, test.scheme), Quantized());
    const Definition expected(input, test.scheme);
    expect_definition(direct, expected);
    EXPECT_TRUE(holds(direct.dequantize().view(), expected.values));
    if (!test.with_transpose) return;
    SCOPED_TRACE("the transposed copy");
    expect_definition(transposed, Definition(input.view().transposed(), test.scheme));
  });
}

TEST_P(Quantize, BlocksOfZerosHaveFiniteScalesAndComeBack) {
  std::vector<double> values(512);
  std::fill(values.end() - 128, values.end(), 3.5);
  const Tensor input = tensor_of(values, Type::bf16, {2, 256}, device());
  for (const Block block : {Block{1, 128}, Block::per_row(), Block::per_tensor()}) {
    const Quantized quantized = quantize(input, {Type::e4m3, block});
    EXPECT_THAT(read_values(quantized.data), Each(testing::AnyOf(0, 448)));
    EXPECT_THAT(read_values(*quantized.scales), Each(testing::AnyOf(1, 3.5 / 448)));
    EXPECT_EQ(read_values(quantized.dequantize()), values);
  }
}

TEST_P(Quantize, GivenScalesAreReadAndKept) {
  const Tensor input = tensor_of({1, -3, 1000, 0.5, 2, 0, -7, 9}, Type::f32, {2, 4}, device());
  const Quantized to({Type::e4m3, Block::per_row()}, {2, 4}, device());
  write_values(std::vector{0.5, 0.0}, *to.scales);
  quantize_into(input, to, {.given = QuantizeOptions::Given::all_but_codes});
  EXPECT_TRUE(holds(to.data, {2, -6, 448, 1, 0, 0, -0.0, 0}));
  EXPECT_TRUE(holds(to.scales, {0.5, 0}));
}

TEST_P(Quantize, AGivenTensorScaleShapesTheBlockScales) {
  const Tensor input = tensor_of(std::vector(16, 12.0), Type::bf16, {1, 16}, device());
  const Quantized to(parse_scheme("nvfp4"), {1, 16}, device());
  write_values(std::vector{0.25}, *to.tensor_scale);
  quantize_into(input, to, {.given = QuantizeOptions::Given::tensor_scale});
  EXPECT_TRUE(holds(to.tensor_scale, {0.25}));
  EXPECT_TRUE(holds(to.scales, {8}));
  EXPECT_THAT(read_values(to.data), Each(6));
}

TEST_P(Quantize, RowsMayLieBeyond32BitOffsets) {
  constexpr i64 rows = 3, columns = 128, stride = i64{1} << 31, span = (rows - 1) * stride + columns;
  if (device().is_cuda() && gpu_properties(0).memory_bytes < 4 * span) GTEST_SKIP() << "it needs a GPU with 16 GB";
  const std::shared_ptr<void> value_memory = reserve(device(), 2 * span), code_memory = reserve(device(), span);
  const TensorView values = {value_memory.get(), Type::bf16, {rows, columns}, {stride, 1}, device()};
  const TensorView codes = {code_memory.get(), Type::e4m3, {rows, columns}, {stride, 1}, device()};
  // Row by row, so that a wrong offset cannot be undone by the same one on the way back.
  const auto gathered = [](const TensorView& view) {
    std::vector<double> all;
    for (i64 row = 0; row < rows; ++row) {
      char* const start = static_cast<char*>(view.data) + row * stride * bits_of(view.type) / 8;
      const std::vector<double> part =
          read_values(packed_view(start, view.type, {columns}, Layout::row_major, device()));
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  };

  const Tensor input(Type::e4m3, {rows, columns});
  fill(input, Distribution::gaussian(0.3, 2), 7);
  convert(input.to(device()), values);
  ASSERT_EQ(gathered(values), read_values(input));
  convert(values, codes);
  EXPECT_EQ(gathered(codes), read_values(input));

  const Tensor packed = tensor_of(read_values(input), Type::bf16, {rows, columns}, Device());
  // The tile kernel, then the passes by packet and by element.
  for (const Block block : {Block{1, 128}, Block{3, 64}, Block{1, 5}}) {
    SCOPED_TRACE(fmt::format("blocks of {} x {}", block.rows, block.columns));
    const QuantizationScheme scheme = {Type::e4m3, block};
    Quantized to(scheme, {rows, columns}, device());
    to.data = codes;
    quantize_into(values, to);
    const Definition expected(packed, scheme);
    EXPECT_EQ(gathered(codes), expected.codes);
    EXPECT_TRUE(holds(to.scales, expected.scales));
    EXPECT_TRUE(holds(to.dequantize().view(), expected.values));
  }
}

TEST_P(Quantize, WritesOnlyTheElementsOfStridedViews) {
  const Case test = {{Type::e4m3, {1, 128}}, {11, 200}};
  const Tensor input = input_of(test), resident = input.to(device());
  const Tensor codes = tensor_of(std::vector(12 * 208, 3.0), Type::e4m3, {12, 208}, device());
  const Tensor scales = tensor_of(std::vector(3 * 12, 3.0), Type::f32, {3, 12}, device());
  const OperandView to({codes.view().data, Type::e4m3, {11, 200}, {208, 1}, device()},
                       {scales.view().data, Type::f32, {11, 2}, {1, 12}, device()}, {1, 128});
  quantize_into(resident, to);
  const Definition expected(input, test.scheme);
  expect_definition(to, expected);
  EXPECT_EQ(std::ranges::count(read_values(codes), 3) - std::ranges::count(expected.codes, 3), 12 * 208 - 11 * 200);
  EXPECT_EQ(std::ranges::count(read_values(scales), 3), 3 * 12 - 2 * 11);
}

TEST_P(Quantize, EmptyRowsHaveAScaleOfOne) {
  const Tensor input(Type::bf16, {3, 0}, Layout::row_major, device());
  EXPECT_TRUE(holds(quantize(input, {Type::e4m3, Block::per_row()}).scales, {1, 1, 1}));
  EXPECT_TRUE(holds(quantize(input, parse_scheme("mxfp4")).dequantize().view(), {}));
}

TEST(QuantizeOnGpu, CanBeCapturedInAGraph) {
  SKIP_WITHOUT_GPU();
  const Case test = {parse_scheme("nvfp4"), {2, 24, 40}};
  const Tensor input = input_of(test), resident = input.to(Device::cuda());
  const Quantized to(test.scheme, test.shape, Device::cuda());
  const auto stream = make_stream(0);
  CapturedGraph(0, stream.get(), [&] { quantize_into(resident, to, {.stream = stream.get()}); }).replay(stream.get());
  synchronize(Device::cuda(), stream.get());
  expect_definition(to, Definition(input, test.scheme));
}

TEST(Quantized, TransposingSharesTheMemory) {
  const Tensor input = input_of({{}, {9, 40}});
  const Quantized quantized = quantize(input, {.type = Type::u4, .block = {2, 16}, .zero_points = true});
  const Quantized transposed = quantized.transposed();
  EXPECT_EQ(transposed.data.data, quantized.data.data);
  EXPECT_TRUE(holds(transposed.dequantize().view().transposed(), read_values(quantized.dequantize())));
}

TEST(Quantized, BadArgumentsAreNamed) {
  const Tensor input(Type::f32, {2, 4, 64}), integers(Type::s8, {4, 64}), line(Type::f32, {64});
  const Quantized good({Type::e4m3, {1, 32}}, {2, 4, 64});
  const auto refuses = [](std::string_view phrase, const auto& call) {
    EXPECT_TRUE(fails_with(Status::invalid_argument, {phrase}, call));
  };
  const auto into = [&](const auto& spoil) {
    return [&input, &good, spoil] {
      OperandView to = good;
      spoil(to);
      quantize_into(input, to);
    };
  };
  refuses("nvfp4", [] { parse_scheme("bf16"); });
  refuses("from has type s8", [&] { quantize(integers, {}); });
  refuses("from has shape [64]", [&] { quantize(line, {}); });
  refuses("blocks of 0 x 32", [&] { quantize(input, {Type::e4m3, {0, 32}}); });
  refuses("add zero points", [&] { quantize(input, {Type::u4}); });
  refuses("use integers", [&] { quantize(input, {.zero_points = true}); });
  refuses("to.scales is missing", into([](OperandView& to) { to.scales.reset(); }));
  refuses("give it the shape [2, 4, 3]", into([](OperandView& to) { to.block.columns = 30; }));
  refuses("batch axis of 2", into([](OperandView& to) { to.scales->shape[0] = 1; }));
  refuses("to.data overlaps from", into([&](OperandView& to) { to.data.data = input.view().data; }));
  refuses("to is sparse", into([](OperandView& to) { to.positions = to.data; }));
  refuses("to has a structure", into([](OperandView& to) { to.form.structure = Structure::symmetric; }));
  refuses("to lies in pieces", into([](OperandView& to) { to.pieces.imaginary = to.data.data; }));
  refuses("to.order has type f32", into([](OperandView& to) { to.order = to.scales; }));
  const Tensor repeating = tensor_of(Type::s32, {4, 1}, {0, 3, 3, 1}), short_order(Type::s32, {1, 4});
  refuses("to.order holds 3 at index 2", into([&](OperandView& to) { to.order = repeating; }));
  refuses("to.order has shape [1, 4]", into([&](OperandView& to) { to.order = short_order; }));
  refuses("to.tensor_scale is missing",
          [&] { quantize_into(input, good, {.given = QuantizeOptions::Given::tensor_scale}); });
}

class Reordered : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Reordered);

TEST_P(Reordered, BlocksCountStoredColumnsAndValuesLieInTheirPlaces) {
  constexpr i64 rows = 40, columns = 640;
  const QuantizationScheme scheme = {.type = Type::u4, .block = {1, 32}, .scale_type = Type::f16, .zero_points = true};
  std::vector<double> places(columns);
  for (i64 column = 0; column < columns; ++column) places[column] = static_cast<double>((column * 77 + 5) % columns);
  const auto spread = [&](const std::vector<double>& stored) {
    std::vector<double> values(stored.size());
    for (i64 index = 0; index < std::ssize(stored); ++index)
      values[index / columns * columns + static_cast<i64>(places[index % columns])] = stored[index];
    return values;
  };
  const Tensor stored(Type::bf16, {2, rows, columns}), order = tensor_of(Type::s32, {1, columns}, places).to(device());
  fill(stored, Distribution::gaussian(0, 1), 3);
  const Quantized expected = quantize(stored, scheme);
  for (const Layout layout : {Layout::row_major, Layout::column_major}) {
    const Tensor values(Type::bf16, stored.view().shape, layout, device());
    write_values(spread(read_values(stored)), values);
    Quantized result(scheme, stored.view().shape, device());
    result.order = order;
    quantize_into(values, result);
    EXPECT_EQ(read_values(result.data), read_values(expected.data));
    dequantize(result.transposed(), values.view().transposed());
    EXPECT_EQ(read_values(values), spread(read_values(expected.dequantize(Type::bf16))));
  }
}

TEST(QuantizeKernels, CompileToRegistersAlone) {
  SKIP_WITHOUT_NVRTC();
  using namespace quantization;
  const Tensor input(Type::bf16, {128, 128});
  const QuantizationScheme fp8 = {Type::e4m3, {1, 128}};
  const Quantized direct(fp8, {128, 128}), turned(fp8, {128, 128}), nvfp4(parse_scheme("nvfp4"), {128, 128});
  const Tensor order(Type::s32, {1, 128});
  OperandView reordered = direct;
  reordered.order = order;
  const Job jobs[] = {{input, direct}, {input, turned.transposed()}}, narrow(input, nvfp4), scattered(input, reordered);
  for (const KernelSource& source :
       {tile_kernel_source({jobs, 1}, 90).value(), tile_kernel_source(jobs, 90).value(),
        pass_kernel_source(narrow, Pass::store_codes, 80), pass_kernel_source(narrow, Pass::store_values, 90),
        pass_kernel_source(scattered, Pass::store_values, 90)})
    EXPECT_EQ(compile(source).local_bytes, 0) << source.text;
}

}  // namespace
}  // namespace stiletto
