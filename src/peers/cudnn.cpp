// cuDNN as a peer: the engines that its heuristics offer for a convolution, among which the profiler then races.

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>

#include "peers/cudnn_api.h"
#include "peers/peer.h"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "runtime/shared_library.h"

namespace stiletto::peers {
namespace cudnn9 {
namespace {

constexpr std::size_t max_candidates = 16;
constexpr std::int64_t max_workspace_bytes = std::int64_t{2} << 30;
constexpr std::array<std::int64_t, 3> tensor_names = {'w', 'x', 'y'};

Api load() {
  const std::string names[] = {"libcudnn.so.9"};
  const auto library = SharedLibrary::open(names);
  if (!library)
    fail(Status::unavailable, "{} was not found; install cuDNN 9, or add its folder to LD_LIBRARY_PATH", names[0]);
  Api loaded{};
  library->bind(loaded.status_name, "cudnnGetErrorString");
  library->bind(loaded.create, "cudnnCreate");
  library->bind(loaded.destroy, "cudnnDestroy");
  library->bind(loaded.set_stream, "cudnnSetStream");
  library->bind(loaded.create_descriptor, "cudnnBackendCreateDescriptor");
  library->bind(loaded.destroy_descriptor, "cudnnBackendDestroyDescriptor");
  library->bind(loaded.set, "cudnnBackendSetAttribute");
  library->bind(loaded.get, "cudnnBackendGetAttribute");
  library->bind(loaded.finalize, "cudnnBackendFinalize");
  library->bind(loaded.execute, "cudnnBackendExecute");
  return loaded;
}

const Api& api() {
  static const Api loaded = load();
  return loaded;
}

// Its results come in families of a thousand.
void check(Result result, const char* what) {
  if (result == Result::success) return;
  const bool refused = result >= Result::bad_parameter && result < Result::internal_error;
  fail(refused ? Status::not_supported : Status::device_failed, "cuDNN {} {} ({})", refused ? "refuses" : "failed on",
       what, api().status_name(result));
}

// One of cuDNN's objects, which keeps alive those that it refers to.
class Descriptor {
 public:
  explicit Descriptor(Kind kind) {
    void* object = nullptr;
    check(api().create_descriptor(kind, &object), "its set-up");
    object_ = {object, api().destroy_descriptor};
  }

  void* get() const { return object_.get(); }

  template <class Value>
  Descriptor& set(Attribute attribute, ValueType type, const Value& value, std::int64_t count = 1) {
    check(api().set(get(), attribute, type, count, static_cast<const void*>(&value)), "an attribute of this problem");
    return *this;
  }
  Descriptor& set(Attribute attribute, const Extents& values) {
    return set(attribute, ValueType::integer, *values.begin(), values.rank());
  }
  Descriptor& set(Attribute attribute, const Descriptor& part) {
    parts_.push_back(part.object_);
    parts_.insert(parts_.end(), part.parts_.begin(), part.parts_.end());
    return set(attribute, ValueType::descriptor, part.get());
  }

  Descriptor finalized() const {
    check(api().finalize(get()), "this problem");
    return *this;
  }

  // Returns how many values there are. Without room it only counts.
  std::int64_t read(Attribute attribute, ValueType type, void* values, std::int64_t room) const {
    std::int64_t count = 0;
    check(api().get(get(), attribute, type, room, &count, values), "a question about this problem");
    return count;
  }

  std::vector<Descriptor> read_parts(Attribute attribute, Kind kind, std::int64_t room) const {
    std::vector<Descriptor> parts;
    std::vector<void*> objects;
    while (std::ssize(parts) < room) objects.push_back(parts.emplace_back(kind).get());
    if (room > 0)
      room = std::min(room, read(attribute, ValueType::descriptor, static_cast<void*>(objects.data()), room));
    parts.erase(parts.begin() + room, parts.end());
    return parts;
  }

 private:
  std::vector<std::shared_ptr<void>> parts_;
  std::shared_ptr<void> object_;
};

ElementType element_type(DataType type) {
  if (type == DataType::f64) return ElementType::f64;
  if (type == DataType::f32 || type == DataType::tf32) return ElementType::f32;
  if (type != DataType::f16 && type != DataType::bf16)
    fail(Status::not_supported, "cuDNN is not compared in {}", name_of(type));
  return type == DataType::f16 ? ElementType::f16 : ElementType::bf16;
}

// The filter, x and y, or their gradients.
std::array<TensorView, 3> tensors_of(ConvKind kind, const GemmArguments& arguments) {
  const TensorView &a = arguments.a.data, &b = arguments.b.data, &d = arguments.d;
  return kind == ConvKind::forward         ? std::array{b, a, d}
         : kind == ConvKind::data_gradient ? std::array{b, d, a}
                                           : std::array{d, b, a};
}

Descriptor describe_tensor(const TensorView& view, std::int64_t name) {
  if (view.interleave.group != 1) fail(Status::not_supported, "cuDNN is not compared in interleaved layouts");
  return Descriptor(Kind::tensor)
      .set(Attribute::tensor_type, ValueType::element_type, element_type(view.type))
      .set(Attribute::tensor_shape, view.shape)
      .set(Attribute::tensor_strides, view.strides)
      .set(Attribute::tensor_name, Extents{name})
      .set(Attribute::tensor_alignment, Extents{32})
      .finalized();
}

// It infers the groups from the channels of x and of the filter.
Descriptor describe_window(const Convolution& convolution, ElementType sums) {
  const ConvWindow& window = convolution.window;
  const int axes = convolution.x.rank() - 2;
  const auto or_else = [&](const Extents& given, std::int64_t usual) {
    return given.rank() != 0 ? given : Extents(std::vector(axes, usual));
  };
  return Descriptor(Kind::convolution)
      .set(Attribute::sum_type, ValueType::element_type, sums)
      .set(Attribute::mode, ValueType::mode, window.flips_filter ? Mode::convolution : Mode::cross_correlation)
      .set(Attribute::spatial_axes, Extents{axes})
      .set(Attribute::padding_before, or_else(window.padding, 0))
      .set(Attribute::padding_after,
           or_else(window.padding_after.rank() != 0 ? window.padding_after : window.padding, 0))
      .set(Attribute::dilations, or_else(window.dilation, 1))
      .set(Attribute::steps, or_else(window.stride, 1))
      .finalized();
}

Descriptor describe_graph(Handle handle, const Convolution& convolution, const GemmArguments& arguments) {
  constexpr std::pair<Kind, Attribute> kinds[] = {{Kind::forward, Attribute::forward_alpha},
                                                  {Kind::data_gradient, Attribute::data_gradient_alpha},
                                                  {Kind::weight_gradient, Attribute::weight_gradient_alpha}};
  const auto [kind, alpha] = kinds[static_cast<int>(convolution.kind)];
  auto following = [attribute = static_cast<std::uint32_t>(alpha)]() mutable { return Attribute{attribute++}; };
  const bool is_wide = arguments.a.data.type == DataType::f64;
  Descriptor operation(kind);
  for (const double factor : {arguments.alpha.real(), 0.0}) {
    if (is_wide) {
      operation.set(following(), ValueType::f64, factor);
    } else {
      operation.set(following(), ValueType::f32, static_cast<float>(factor));
    }
  }
  operation.set(following(), describe_window(convolution, is_wide ? ElementType::f64 : ElementType::f32));
  const std::array<TensorView, 3> tensors = tensors_of(convolution.kind, arguments);
  for (std::size_t index = 0; index < tensors.size(); ++index)
    operation.set(following(), describe_tensor(tensors[index], tensor_names[index]));
  return Descriptor(Kind::graph)
      .set(Attribute::graph_operations, operation.finalized())
      .set(Attribute::graph_handle, ValueType::handle, handle)
      .finalized();
}

// The others have larger errors than the problem allows, and so solve an easier one. Those that say they narrow their
// sums stay, for verification to judge: on a first layer they are twice as fast as the rest.
bool is_as_accurate(const Descriptor& configuration, const GemmProblem& problem) {
  const Descriptor engine = configuration.read_parts(Attribute::configuration_engine, Kind::engine, 1).at(0);
  std::vector<Note> notes(static_cast<std::size_t>(Note::count));
  notes.resize(engine.read(Attribute::engine_notes, ValueType::note, notes.data(), std::ssize(notes)));
  const bool needs_all_of_f32 = problem.a.type == DataType::f32 && problem.math != Math::tf32;
  return std::ranges::none_of(notes, [&](Note note) {
    return note == Note::narrows_inputs || note == Note::fft || note == Note::winograd ||
           (note == Note::tensor_cores && needs_all_of_f32);
  });
}

// One problem, described to cuDNN. Made inside a GpuScope.
class Plans {
 public:
  Plans(const GemmProblem& problem, std::span<const GemmArguments> copies)
      : kind_(problem.convolution.value().kind), copies_(copies.begin(), copies.end()) {
    Handle handle = nullptr;
    check(api().create(&handle), "its set-up");
    handle_ = {handle, api().destroy};
    const Descriptor graph = describe_graph(handle, problem.convolution.value(), copies.front());
    for (const Heuristics mode : {Heuristics::fast, Heuristics::fallback}) add_plans(graph, mode, problem);
    workspace_ = allocate(copies.front().d.device, workspace_bytes_);
  }

  std::size_t size() const { return plans_.size(); }

  Result launch(std::size_t plan, int copy, Stream stream) const {
    const GpuScope scope(copies_[copy].d.device.index);
    const auto [w, x, y] = tensors_of(kind_, copies_[copy]);
    const std::array addresses = {w.data, x.data, y.data};
    const Descriptor call = Descriptor(Kind::addresses)
                                .set(Attribute::addresses, ValueType::address, addresses.front(), addresses.size())
                                .set(Attribute::names, Extents(tensor_names))
                                .set(Attribute::workspace, ValueType::address, workspace_.get())
                                .finalized();
    check(api().set_stream(handle_.get(), stream), "a stream");
    return api().execute(handle_.get(), plans_[plan].get(), call.get());
  }

 private:
  void add_plans(const Descriptor& graph, Heuristics mode, const GemmProblem& problem) {
    if (plans_.size() == max_candidates) return;
    const Descriptor& heuristics =
        heuristics_.emplace_back(Descriptor(Kind::heuristics)
                                     .set(Attribute::heuristics_graph, graph)
                                     .set(Attribute::heuristics_mode, ValueType::heuristics, mode)
                                     .finalized());
    const std::int64_t count = heuristics.read(Attribute::heuristics_results, ValueType::descriptor, nullptr, 0);
    for (const Descriptor& configuration :
         heuristics.read_parts(Attribute::heuristics_results, Kind::configuration, count)) {
      if (plans_.size() == max_candidates || !is_as_accurate(configuration, problem)) continue;
      Descriptor plan(Kind::plan);
      plan.set(Attribute::plan_handle, ValueType::handle, handle_.get())
          .set(Attribute::plan_configuration, configuration);
      if (api().finalize(plan.get()) != Result::success) continue;  // The heuristics offer some that cannot serve.
      std::int64_t bytes = 0;
      plan.read(Attribute::plan_workspace_bytes, ValueType::integer, &bytes, 1);
      if (bytes > max_workspace_bytes) continue;
      workspace_bytes_ = std::max(workspace_bytes_, bytes);
      plans_.push_back(plan);
    }
  }

  ConvKind kind_;
  std::vector<GemmArguments> copies_;
  std::shared_ptr<cudnnContext> handle_;
  std::vector<Descriptor> heuristics_, plans_;
  std::int64_t workspace_bytes_ = 0;
  std::shared_ptr<void> workspace_;
};

void require(Device device) {
  if (!device.is_cuda()) fail(Status::unavailable, "cuDNN needs a GPU");
  api();
}

PeerGemm plan(const GemmProblem& problem, std::span<const GemmArguments> copies, int /*sm_limit*/) {
  if (!problem.convolution) fail(Status::not_supported, "cuDNN is compared only on convolutions");
  if (!problem.epilogue.empty()) fail(Status::not_supported, "cuDNN is compared without epilogues");
  if (problem.d.type == DataType::tf32)
    fail(Status::not_supported, "cuDNN does not round a result to tf32; make it f32");
  if (copies.front().beta != 0.0) fail(Status::not_supported, "cuDNN has no C apart from D; pass --beta=0");

  const Device device = copies.front().d.device;
  const GpuScope scope(device.index);
  const auto plans = std::make_shared<const Plans>(problem, copies);
  PeerGemm gemm{.problem = problem};
  if (problem.math != Math::tf32) gemm.problem.math = Math::standard;
  for (std::size_t index = 0; index < plans->size(); ++index)
    if (plans->launch(index, 0, nullptr) == Result::success)
      gemm.candidates.push_back({fmt::format("cudnn_heuristic_{}", index + 1), [=](int copy, Stream stream) {
                                   check(plans->launch(index, copy, stream), "a launch");
                                 }});
  synchronize(device);
  if (gemm.candidates.empty()) fail(Status::not_supported, "cuDNN has no engine for this problem that is as accurate");
  return gemm;
}

}  // namespace
}  // namespace cudnn9

const Peer cudnn = {"cudnn", "cuDNN", cudnn9::plan, cudnn9::require};

}  // namespace stiletto::peers
