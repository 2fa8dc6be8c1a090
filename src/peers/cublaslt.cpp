// cuBLASLt as a peer: the kernels that its heuristics offer for a problem.

#include <algorithm>
#include <map>
#include <memory>
#include <variant>

#include "peers/cublaslt_api.h"
#include "peers/cublaslt_translation.h"
#include "peers/peer.h"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"
#include "runtime/memory.h"

namespace stiletto::peers {
namespace cublaslt {
namespace {

constexpr std::uint64_t workspace_bytes = 256 << 20;  // NVIDIA recommends 32 MiB for Hopper.
constexpr int candidate_count = 8;

template <class Object>
using Owned = std::shared_ptr<Object>;

template <class Object, class... Parameters, class... Values>
Owned<Object> make_owned(Result (*create)(Object**, Parameters...), Result (*destroy)(Object*), Values... values) {
  Object* object = nullptr;
  check(create(&object, values...), "its set-up");
  return {object, destroy};
}

Owned<MatrixLayout> make_layout(const Matrix& matrix, std::int64_t batch_count) {
  auto layout = make_owned(api().create_layout, api().destroy_layout, matrix.type, matrix.rows, matrix.columns,
                           /*stride=*/matrix.rows);
  if (batch_count > 1) {
    const auto count = static_cast<std::int32_t>(batch_count);
    const std::int64_t stride = matrix.rows * matrix.columns;
    check(api().set_layout(layout.get(), LayoutAttribute::batch_count, &count, sizeof count), "the batch count");
    check(api().set_layout(layout.get(), LayoutAttribute::batch_stride, &stride, sizeof stride), "the batch stride");
  }
  return layout;
}

// The products of a list run one after another, so one workspace serves them all.
std::shared_ptr<void> shared_workspace(Device device) {
  thread_local std::map<int, std::weak_ptr<void>> by_gpu;
  std::shared_ptr<void> workspace = by_gpu[device.index].lock();
  if (!workspace) by_gpu[device.index] = workspace = allocate(device, workspace_bytes);
  return workspace;
}

// A factor's scales as cuBLASLt wants them, for every copy of the arguments.
class ScaleCopies {
 public:
  ScaleCopies(const Factor& factor, std::span<const GemmArguments> copies) {
    if (!factor.scale_mode) return;
    std::vector<float> all;
    for (const GemmArguments& copy : copies) {
      std::vector<float> scales = arrange_scales(factor, copy);
      stride_ = round_up(scales.size(), 256 / sizeof(float));
      scales.resize(stride_);
      all.insert(all.end(), scales.begin(), scales.end());
    }
    const Device device = copies.front().d.device;
    memory_ = allocate(device, all.size() * sizeof(float));
    copy_bytes(all.data(), Device::host(), memory_.get(), device, all.size() * sizeof(float));
  }

  const void* of(int copy) const { return static_cast<const float*>(memory_.get()) + copy * stride_; }

 private:
  std::shared_ptr<void> memory_;
  std::size_t stride_ = 0;
};

// One problem, described to cuBLASLt. Made inside a GpuScope.
class Matmul {
 public:
  Matmul(const Translation& translation, std::span<const GemmArguments> copies, int sm_limit)
      : translation_(translation),
        copies_(copies.begin(), copies.end()),
        handle_(make_owned(api().create, api().destroy)),
        descriptor_(make_owned(api().create_descriptor, api().destroy_descriptor, translation.compute_type,
                               element_type(translation.factor_type))),
        first_(make_layout(translation.first.stored, translation.computed.batch_count)),
        second_(make_layout(translation.second.stored, translation.computed.batch_count)),
        result_(make_layout(translation.result, translation.computed.batch_count)),
        first_scales_(translation.first, copies),
        second_scales_(translation.second, copies),
        alpha_(copies.front().alpha, translation.factor_type),
        beta_(copies.front().beta, translation.factor_type),
        workspace_(shared_workspace(copies.front().d.device)) {
    set(DescriptorAttribute::transpose_a, translation.first.transpose);
    set(DescriptorAttribute::transpose_b, translation.second.transpose);
    set(DescriptorAttribute::epilogue, translation.epilogue);
    if (translation.bias_type) set(DescriptorAttribute::bias_type, *translation.bias_type);
    if (translation.fast_accumulation) set(DescriptorAttribute::fast_accumulation, std::int8_t{1});
    if (sm_limit > 0) set(DescriptorAttribute::sm_count_target, std::int32_t{sm_limit});
    set_scale_mode(DescriptorAttribute::a_scale_mode, translation.first);
    set_scale_mode(DescriptorAttribute::b_scale_mode, translation.second);
    point_at(0);  // The heuristics look at which pointers are set, and at their alignment.
  }

  // With ample workspace the heuristics may offer only ways to split K, so they are also asked with none.
  std::vector<Algorithm> algorithms() const {
    std::vector<Algorithm> all = algorithms_within(workspace_bytes, candidate_count);
    for (const Algorithm& lean : algorithms_within(0, 2))
      if (std::ranges::none_of(all, [&](const Algorithm& known) { return std::ranges::equal(known.data, lean.data); }))
        all.push_back(lean);
    return all;
  }

  std::vector<Algorithm> algorithms_within(std::uint64_t bytes, int count) const {
    const auto preference = make_owned(api().create_preference, api().destroy_preference);
    const auto prefer = [&](PreferenceAttribute attribute, auto value) {
      check(api().set_preference(preference.get(), attribute, &value, sizeof value), "a preference");
    };
    prefer(PreferenceAttribute::max_workspace_bytes, bytes);
    prefer(PreferenceAttribute::reduction_schemes, translation_.reductions);

    std::vector<Heuristic> heuristics(count);
    int found = 0;
    const Result result = api().heuristics(handle_.get(), descriptor_.get(), first_.get(), second_.get(), result_.get(),
                                           result_.get(), preference.get(), count, heuristics.data(), &found);
    if (result != Result::success && bytes == 0) return {};
    check(result, "this problem");
    heuristics.resize(found);
    std::vector<Algorithm> usable;
    for (const Heuristic& heuristic : heuristics)
      if (heuristic.state == Result::success) usable.push_back(heuristic.algorithm);
    return usable;
  }

  Result launch(const Algorithm& algorithm, int copy, Stream stream) {
    const GemmArguments& arguments = copies_[copy];
    const GpuScope scope(arguments.d.device.index);
    point_at(copy);
    const auto data_of = [&](const Factor& factor) { return (factor.is_our_a ? arguments.a : arguments.b).data.data; };
    const void* c = arguments.c && arguments.beta != 0.0 ? arguments.c->data : arguments.d.data;
    return api().matmul(handle_.get(), descriptor_.get(), alpha_.data(), data_of(translation_.first), first_.get(),
                        data_of(translation_.second), second_.get(), beta_.data(), c, result_.get(), arguments.d.data,
                        result_.get(), &algorithm, workspace_.get(), workspace_bytes, stream);
  }

 private:
  template <class Value>
  void set(DescriptorAttribute attribute, Value value) {
    check(api().set_descriptor(descriptor_.get(), attribute, static_cast<const void*>(&value), sizeof value),
          "an attribute of this problem");
  }

  // Releases before 12.8 know only scalars, and not the attribute.
  void set_scale_mode(DescriptorAttribute attribute, const Factor& factor) {
    if (factor.scale_mode && factor.scale_mode != ScaleMode::scalar) set(attribute, *factor.scale_mode);
  }

  void point_at(int copy) {
    if (translation_.first.scale_mode) set(DescriptorAttribute::a_scale_pointer, first_scales_.of(copy));
    if (translation_.second.scale_mode) set(DescriptorAttribute::b_scale_pointer, second_scales_.of(copy));
    for (const EpilogueInput& bias : translation_.computed.inputs)
      set(DescriptorAttribute::bias_pointer, std::get<TensorView>(copies_[copy].inputs.at(bias.name)).data);
  }

  Translation translation_;
  std::vector<GemmArguments> copies_;
  Owned<cublasLtContext> handle_;
  Owned<Descriptor> descriptor_;
  Owned<MatrixLayout> first_, second_, result_;
  ScaleCopies first_scales_, second_scales_;
  Number alpha_, beta_;
  std::shared_ptr<void> workspace_;
};

void require(Device device) {
  if (!device.is_cuda()) fail(Status::unavailable, "cuBLAS needs a GPU");
  api();
}

PeerGemm plan(const GemmProblem& problem, std::span<const GemmArguments> copies, int sm_limit) {
  const Device device = copies.front().d.device;
  const Translation translation = translate(problem);

  const GpuScope scope(device.index);
  const auto matmul = std::make_shared<Matmul>(translation, copies, sm_limit);
  PeerGemm gemm{.problem = translation.computed};
  Result refusal = Result::not_supported;
  int rank = 0;
  for (const Algorithm& algorithm : matmul->algorithms()) {
    ++rank;
    // The heuristics offer some algorithms that the launch then turns down.
    if (const Result result = matmul->launch(algorithm, 0, nullptr); result != Result::success) {
      refusal = result;
      continue;
    }
    gemm.candidates.push_back({fmt::format("cublaslt_heuristic_{}", rank), [=](int copy, Stream stream) {
                                 check(matmul->launch(algorithm, copy, stream), "a launch");
                               }});
  }
  synchronize(device);
  if (gemm.candidates.empty()) check(refusal, "this problem");
  return gemm;
}

}  // namespace
}  // namespace cublaslt

const Peer cublas = {"cublas", "cuBLAS", cublaslt::plan, cublaslt::require, cublaslt::stand_in_for};

}  // namespace stiletto::peers
