#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <set>
#include <thread>
#include <vector>

#include "library/naming.h"
#include "library/operation_state.h"
#include "library/precompile.h"
#include "library/replay.h"
#include "library/signature.h"
#include "library/workspace.h"
#include "runtime/memory.h"
#include "runtime/recent.h"
#include "stiletto/stiletto.h"
#include "support/errors.h"
#include "support/gpu.h"
#include "tensor/fill.h"

namespace stiletto {
namespace {

constexpr PlanOptions on_cpu = {.backend = Backend::cpu};

Tensor filled(double value, DataType type, const Extents& shape, Device device = {}) {
  Tensor tensor(type, shape, Layout::row_major, device);
  fill(tensor, Distribution::constant(value));
  return tensor;
}

bool is_all(const TensorView& view, double value) {
  return std::ranges::all_of(read_values(view), [&](double element) { return element == value; });
}

TEST(Naming, SpellsOutTheProblem) {
  GemmProblem problem{.a = {DataType::e4m3, Layout::row_major, BlockScales{{1, 128}}},
                      .b = {DataType::e4m3, Layout::column_major, BlockScales{{128, 64}}},
                      .d = {DataType::bf16}};
  EXPECT_EQ(operation_name(problem, "v"), "stiletto_gemm_1x128f32xe4m3_64x128f32xe4m3_f32_void_bf16_tnt_v");
  problem.a.scales.reset();
  problem.b.scales->block = Block::per_column();
  problem.c = Operand{DataType::f16};
  problem.fast_accumulation = true;
  problem.epilogue = "relu(acc)";
  EXPECT_EQ(operation_name(problem, "v"), "stiletto_gemm_e4m3_1xkf32xe4m3_f32_f16_bf16_tnt_fastaccum_epilogue_v");
  problem = {.a = {DataType::s8},
             .b = {.type = DataType::s8, .layout = Layout::column_interleaved_32, .is_sparse = true},
             .d = {DataType::s32},
             .groups = Groups{.gather = RowIndices{}}};
  EXPECT_EQ(operation_name(problem, "v"), "stiletto_gemm_s8_s8_s32_void_s32_tnk32t_b_sparse_grouped_row_ends_gather_v");
  problem = {.a = {DataType::cf64},
             .b = {.type = DataType::cf64, .form = {.conjugated = true}},
             .d = {.type = DataType::cf64, .form = {Structure::hermitian}},
             .math = Math::three_products};
  EXPECT_EQ(operation_name(problem, "v"),
            "stiletto_gemm_cf64_cf64_cf64_void_cf64_tht_d_lower_hermitian_three_products_v");
  problem = {.epilogue = "s8(row())", .has_product = false};
  EXPECT_EQ(operation_name(problem, "v"), "stiletto_apply_s8_t_v");
}

TEST(Recent, ForgetsTheLeastRecentlyUsed) {
  Recent<int, int> recent(2);
  std::vector<int> made;
  for (const int key : {1, 2, 1, 3, 1, 2})
    EXPECT_EQ(recent.get(key, [&] { return 10 * made.emplace_back(key); }), 10 * key);
  EXPECT_EQ(made, (std::vector{1, 2, 3, 2}));
}

TEST(Signature, ChangesWithTheProblemAndWithNothingElse) {
  const Tensor square(DataType::f32, {4, 4}), other(DataType::f32, {4, 4});
  const GemmArguments usual{.a = square, .b = square, .d = square, .inputs = {{"x", 1.0}}};
  const Signature first = signature_of({"acc * x"}, usual);
  EXPECT_EQ(signature_of({"acc * x"}, GemmArguments{other, other, other, other, 2, 0, {{"x", 3.0}}}), first);

  std::set<std::string> seen = {first.bytes};
  for (const Request& request :
       {Request{"acc + x"}, Request{"acc * x", false}, Request{"acc * x", true, {.math = Math::tf32}},
        Request{"acc * x", true, {.d_form = {Structure::symmetric}}}, Request{"acc * x", true, {.group_multiple = 2}},
        Request{.epilogue = "acc * x", .options = {.any_m = true}}})
    EXPECT_TRUE(seen.insert(signature_of(request, usual).bytes).second);
  void (*const changes[])(GemmArguments&) = {
      [](GemmArguments& x) { x.a = x.a.transposed(); },
      [](GemmArguments& x) { x.d.type = DataType::f16; },
      [](GemmArguments& x) { x.b.data.shape[1] = 3; },
      [](GemmArguments& x) { x.a.scales = x.d; },
      [](GemmArguments& x) { x.b.scales = x.d; },
      [](GemmArguments& x) { x.b = {x.d, x.d, {1, 1}}; },
      [](GemmArguments& x) { x.inputs = {{"y", 1.0}}; },
      [](GemmArguments& x) { x.inputs["x"] = x.d; },
      [](GemmArguments& x) { x.groups = x.d; },
      [](GemmArguments& x) { x.gather = x.d; },
      [](GemmArguments& x) { x.scatter = x.d; },
      [](GemmArguments& x) { x.b.order = x.d; },
      [](GemmArguments& x) { x.b.positions = x.d; },
      [](GemmArguments& x) { x.a = x.a.conjugated(); },
      [](GemmArguments& x) { x.a.pieces.imaginary = x.d.data; },
      [](GemmArguments& x) { x.d_pieces.imaginary = x.d.data; },
      [](GemmArguments& x) { x.d.interleave = {0, 2}; },
      [](GemmArguments& x) { x.extra_outputs = {x.d}; },
      [](GemmArguments& x) { x = {x.a, x.b, x.d, x.d, 1, 1, x.inputs}; },
  };
  for (const auto change : changes) {
    GemmArguments arguments = usual;
    change(arguments);
    EXPECT_TRUE(seen.insert(signature_of({"acc * x"}, arguments).bytes).second) << seen.size();
  }
}

TEST(Apply, RunsAnEpilogueByItselfAndNamesItsFaults) {
  const Tensor x = filled(3, DataType::bf16, {2, 4}), y(DataType::s8, {2, 4}), total(DataType::f32, {});
  apply("x * optional(gain, 2), sum(x)", {{"x", x}}, {y, total});
  EXPECT_TRUE(is_all(y, 6) && is_all(total, 24));
  const auto is_refused = [&](const char* text, const std::vector<TensorView>& outputs, const char* phrase) {
    return fails_with(Status::invalid_argument, {phrase}, [&] { apply(text, {{"x", x}}, outputs); });
  };
  EXPECT_TRUE(is_refused("x", {}, "apply: outputs is empty"));
  EXPECT_TRUE(is_refused("x + 1", {x}, "apply: output 0 overlaps the input 'x'"));
  EXPECT_TRUE(is_refused("x + acc", {y}, "acc"));
  EXPECT_TRUE(is_refused("x, sum(x)", {y}, "has 2 outputs, but the call has 1"));
}

TEST(Workspace, TheStatedSizeWorksAtEveryAddress) {
  std::vector<char> memory(2000);
  for (int offset = 0; offset < 256; ++offset) {
    char* const given = memory.data() + offset;
    char* const start = static_cast<char*>(aligned_start({given, with_slack(1000)}, 1000));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(start) % 256, 0U);
    EXPECT_TRUE(start >= given && start + 1000 <= given + with_slack(1000));
  }
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"has 1255 bytes", "need 1256"},
                         [&] { aligned_start({memory.data(), 1255}, 1000); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"null"}, [] { aligned_start({nullptr, 2000}, 1000); }));
}

TEST(Operation, DescribesItself) {
  const GemmProblem problem{.m = 2, .n = 3, .k = 4};
  const Operation operation(problem, on_cpu);
  EXPECT_EQ(operation.problem(), problem);
  EXPECT_TRUE(operation.name().starts_with("stiletto_gemm_f32_f32_f32_void_f32_ttt_cpu")) << operation.name();
  EXPECT_EQ(operation.kernel().engine, "cpu");
  EXPECT_EQ(operation.device(), Device::host());
  EXPECT_EQ(Operation(problem).device(), default_device());
  EXPECT_NE(Operation(problem).backend(), Backend::automatic);
  EXPECT_EQ(Operation(problem, {.backend = Backend::reference}).kernel().engine, "reference");
}

TEST(Operation, PlansOnceForEachPlacement) {
  const Operation operation({.m = 4, .n = 4, .k = 4}, on_cpu);
  const Operation::State& state = Operation::State::of(operation);
  const Tensor ones = filled(1, DataType::f32, {4, 4});
  const Tensor d(DataType::f32, {4, 4});
  EXPECT_EQ(state.bind(GemmArguments{.a = ones, .b = ones, .d = d, .alpha = 2}).plan, state.plan);
  const GemmArguments transposed{.a = ones.view().transposed(), .b = ones, .d = d};
  const auto other = state.bind(transposed).plan;
  EXPECT_NE(other, state.plan);
  EXPECT_EQ(other->variant(), state.plan->variant());
  EXPECT_EQ(state.bind(transposed).plan, other);
}

TEST(Replay, DeclinesAddressesThatNeedTheFullCheck) {
  alignas(16) float memory[24] = {2, 0, 0, 0, 3, 0, 0, 0, 5};
  const auto at = [&](int index) { return packed_view(memory + index, DataType::f32, {1, 1}); };
  const Operation operation({.m = 1, .n = 1, .k = 1}, on_cpu);
  const GemmArguments first{.a = at(0), .b = at(4), .d = at(12)};
  const Replay replay(operation, first);
  const auto runs = [&](const float* d, const float* a, Workspace workspace = {}) {
    const Bindings::Input contents[] = {{d}, {a}, {memory + 4}, {.value = 10}};
    return replay.try_run(contents, nullptr, workspace);
  };
  EXPECT_FALSE(runs(memory + 8, memory + 8));
  EXPECT_FALSE(runs(memory + 16, memory + 1));
  EXPECT_FALSE(runs(memory + 16, nullptr));
  EXPECT_FALSE(runs(memory + 16, memory + 8, {memory + 7, 5}));
  EXPECT_EQ(memory[16], 0);
  EXPECT_TRUE(runs(memory + 16, memory + 8));
  EXPECT_EQ(memory[16], 150);
}

TEST(Operation, ServesManyThreadsWithMorePlacementsThanItRemembers) {
  const Operation operation({.m = 2, .n = 1, .k = 2}, on_cpu);
  std::atomic<int> right = 0;
  const auto work = [&] {
    std::vector<float> ramp(400);
    for (std::size_t i = 0; i < ramp.size(); ++i) ramp[i] = static_cast<float>(i);
    float ones[] = {1, 1}, sums[2] = {};
    for (std::int64_t stride = 2; stride < 302; ++stride) {
      const GemmArguments arguments{.a = TensorView{ramp.data(), DataType::f32, {2, 2}, {stride, 1}},
                                    .b = packed_view(ones, DataType::f32, {2, 1}),
                                    .d = packed_view(sums, DataType::f32, {2, 1})};
      operation.run(arguments);
      right += sums[0] == 1 && sums[1] == static_cast<float>(2 * stride + 1) ? 1 : 0;
      gemm(arguments.a, arguments.b, arguments.d, {.epilogue = "acc + " + std::to_string(stride)});
      right += sums[1] == static_cast<float>(3 * stride + 1) ? 1 : 0;
    }
  };
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(right, 4 * 300 * 2);
}

TEST(Manifest, ListsWhatCanServeAProblemBestFirst) {
  const GemmProblem problem{64, 64, 64, 1, {DataType::bf16}, {DataType::bf16}};
  const Manifest manifest(problem);
  std::set<std::string> names;
  for (const Operation& operation : manifest.operations()) names.insert(operation.name());
  EXPECT_EQ(names.size(), manifest.operations().size());
  EXPECT_EQ(manifest.operations().at(0).name(), Operation(problem).name());
}

TEST(Manifest, SaysWhyAnImpossibleProblemHasNoOperation) {
  const GemmProblem problem{.m = 1, .n = 1, .k = 1, .a = {DataType::s16}};
  const Manifest manifest(problem);
  EXPECT_TRUE(manifest.operations().empty());
  EXPECT_NE(manifest.rejections().at(0).reason.find("a has type s16"), std::string::npos);
  EXPECT_TRUE(fails_with(Status::not_supported, {"a has type s16"}, [&] { const Operation operation(problem); }));
  EXPECT_TRUE(fails_with(Status::not_supported, {"tile: too wide"}, [] { best_of({{}, {{"tile", "too wide"}}}); }));
}

TEST(Backend, BadOptionsAndAMissingGpuAreErrors) {
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"sm_limit is -1"}, [] { Operation({}, {.sm_limit = -1}); }));
  const PlanOptions absent{.backend = Backend::cuda, .gpu = gpu_count()};
  const std::string cause = gpu_count() == 0 ? why_no_gpu() : "GPU";
  EXPECT_TRUE(fails_with(Status::unavailable, {cause}, [&] { Operation({}, absent); }));
  EXPECT_TRUE(fails_with(Status::unavailable, {cause}, [&] { Manifest({}, absent); }));
}

TEST(Gemm, RefusesTensorsOnAnotherDevice) {
  const Tensor a = filled(1, DataType::f32, {2, 2});
  const Tensor d(DataType::f32, {2, 2});
  TensorView elsewhere = a;
  elsewhere.device = Device::cuda();
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"b is on cuda:0", "runs on host"}, [&] { gemm(a, elsewhere, d); }));
  const Status status = gpu_count() > 0 ? Status::invalid_argument : Status::unavailable;
  EXPECT_TRUE(fails_with(status, {gpu_count() > 0 ? "d is on host" : why_no_gpu()},
                         [&] { gemm(a, a, d, {.backend = Backend::cuda}); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"a has shape []"}, [&] { gemm({}, a, d); }));
}

TEST(Gemm, PassesOnEveryOptionToEachBackEndOnHostAndGpu) {
  for (const Backend backend : {Backend::automatic, Backend::cpu, Backend::reference}) {
    const Device device = backend == Backend::cpu ? Device::host() : default_device();
    const Tensor a = filled(1, DataType::e4m3, {2, 3, 5}, device);
    const Tensor scales = filled(0.5, DataType::f32, {3, 3}, device);
    const Tensor b = filled(2, DataType::bf16, {5, 4}, device);
    const Tensor bias = filled(100, DataType::f16, {4}, device);
    const Tensor d = filled(1, DataType::f32, {2, 3, 4}, device);
    GemmOptions options{.c = d, .alpha = 3, .epilogue = "acc * by + bias", .backend = backend};
    options.inputs = {{"by", 2.0}, {"bias", bias}};
    double expected = 1;
    for (const double beta : {2.0, 0.0, -1.0}) {
      options.beta = beta;
      gemm({a, scales, {1, 2}}, b, d, options);
      expected = (3 * 5 + beta * expected) * 2 + 100;
      EXPECT_TRUE(is_all(d, expected)) << static_cast<int>(backend) << " " << beta;
    }
  }
}

TEST(Operation, RunsOnTheGpuInACallersWorkspace) {
  SKIP_WITHOUT_HOPPER();
  // FP8 instructions need K contiguous, which a row-major B is not, so the Hopper engine repacks it.
  const Device gpu = Device::cuda();
  const Manifest manifest({256, 256, 256, 1, {DataType::e4m3}, {DataType::e4m3}});
  const auto found = std::ranges::find_if(manifest.operations(), [](auto& each) { return each.workspace_bytes() > 0; });
  ASSERT_NE(found, manifest.operations().end());
  const Tensor ones = filled(1, DataType::e4m3, {256, 256}, gpu);
  const Tensor d = filled(-1, DataType::f32, {256, 256}, gpu);
  const GemmArguments arguments{.a = ones, .b = ones, .d = d};
  precompile({&*found, 1}, {&arguments, 1});

  const std::size_t bytes = found->workspace_bytes(arguments);
  EXPECT_EQ(bytes, found->workspace_bytes());
  const std::shared_ptr<void> memory = allocate(gpu, bytes + 1);
  void* const odd = static_cast<char*>(memory.get()) + 1;
  EXPECT_TRUE(fails_with(Status::invalid_argument, {std::to_string(bytes)},
                         [&] { found->run(arguments, nullptr, {odd, bytes - 1}); }));
  found->run(arguments, nullptr, {odd, bytes});
  EXPECT_TRUE(is_all(d, 256)) << found->name();
}

TEST(Precompile, ChecksTheArguments) {
  const std::vector operations = {Operation({.m = 1, .n = 1, .k = 1}, on_cpu)};
  EXPECT_NO_THROW(precompile(operations));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"one for each"}, [&] { precompile(operations, {}); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"d has shape []"},
                         [&] { precompile(operations, std::vector<GemmArguments>(1)); }));
}

}  // namespace
}  // namespace stiletto
