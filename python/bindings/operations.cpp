// matmul, conv and apply. The first call with a key works out its results and plans an Operation; others look it up.
#include "operations.h"

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "epilogue/parser.h"
#include "epilogue/usage.h"
#include "library/calls.h"
#include "library/replay.h"
#include "results.h"
#include "stiletto/operation.h"

namespace stiletto::python {
namespace {

struct Prepared {
  std::vector<Use> uses;
  Results results;
  bool folds_batch = false;
  PlanRequest request = {};
  std::optional<Operation> operation = {};
  std::optional<Replay> replay = {};  // If the call is a single launch.
  nb::object workspace_allocator = {};
};

// Keeps what was used recently, and at most twice `generation` entries. The GIL guards it. It is never destroyed,
// because it holds Python's objects.
class Cache {
 public:
  std::shared_ptr<const Prepared> find(std::string_view key) {
    if (const auto found = young_.find(key); found != young_.end()) return found->second;
    const auto found = old_.find(key);
    if (found == old_.end()) return nullptr;
    std::shared_ptr<const Prepared> prepared = found->second;
    insert(key, prepared);
    return prepared;
  }

  void insert(std::string_view key, const std::shared_ptr<const Prepared>& prepared) {
    Entries forgotten;  // Destroying them can run Python, and so other threads. It must come last.
    if (young_.size() >= generation) forgotten = std::exchange(old_, std::exchange(young_, {}));
    young_.emplace(key, prepared);
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };
  using Entries = std::unordered_map<std::string, std::shared_ptr<const Prepared>, Hash, std::equal_to<>>;
  static constexpr std::size_t generation = 2048;

  Entries young_, old_;
};

std::vector<Use> uses_of(const Call& call) {
  const epilogue::Usage usage = epilogue::usage_of(call.epilogue);
  std::vector<Use> uses;
  for (const Call::Input& input : call.inputs) {
    const std::string name(input.name);
    uses.push_back(usage.tables.contains(name) ? Use::table : usage.indices.contains(name) ? Use::index : Use::value);
  }
  return uses;
}

bool draws_random_numbers(const epilogue::Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const auto& node) { return std::holds_alternative<epilogue::Random>(node); });
}

// Whether each row's results depend neither on other rows nor on its number. That is asked of the folded call, because
// the graph for entries of a single row would not show it.
bool treats_rows_alike(Call call) {
  using namespace epilogue;
  call.fold_batch_into_rows();
  Graph graph;
  try {
    graph = parse(problem_of(call));
  } catch (const Error&) {
    return false;  // The text counts on the number of rows.
  }
  const auto minds_rows =
      Match{[](const Reduce& node) { return node.block.rows != 1; },
            [](const Index& node) { return node.axis == epilogue::Axis::row; }, [](const Lookup&) { return true; },
            [](const Random&) { return true; }, [](const auto&) { return false; }};
  return std::ranges::none_of(graph.nodes, [&](const Node& node) { return std::visit(minds_rows, node); }) &&
         std::ranges::all_of(graph.outputs, [&](const Output& each) { return graph.shapes[each.node].rows != 1; });
}

// Does to the call what a later one does with the answer, up to running it.
std::shared_ptr<Prepared> describe(Call& call, nb::object& returned) {
  std::vector<Use> uses = uses_of(call);
  call.align(uses);
  auto prepared = std::make_shared<Prepared>(Prepared{std::move(uses), Results(call)});
  returned = prepared->results.provide(call);
  prepared->folds_batch = call.can_fold_batch_into_rows() && treats_rows_alike(call);
  if (prepared->folds_batch) call.fold_batch_into_rows();

  auto& [problem, options, example] = prepared->request;
  problem = problem_of(call);
  options = call.options;
  if (!call.exchange.computes()) return prepared;
  options = on_device(call.exchange.device(), options);
  if (call.batches().launches() > 1 && draws_random_numbers(epilogue::parse(problem)))
    fail(Status::invalid_argument,
         "the epilogue draws random numbers, which would repeat, because no single stride steps through the batch axes "
         "{} of every array; reshape them to one batch axis",
         to_string(call.batch));
  return prepared;
}

void plan(Call& call, Prepared& prepared) {
  const Batches batches = call.batches();
  std::size_t bytes = 0;
  {
    const nb::gil_scoped_release released;
    const Operation& operation = prepared.operation.emplace(prepared.request.problem, prepared.request.options);
    for (std::int64_t launch = 0; launch < batches.launches(); ++launch)
      bytes = std::max(bytes, operation.workspace_bytes(call.arguments(batches, launch)));
    if (batches.launches() == 1 && operation.backend() != Backend::reference)
      prepared.replay.emplace(operation, call.arguments(batches, 0));
  }
  if (bytes != 0) prepared.workspace_allocator = call.exchange.workspace_allocator(bytes);
}

Workspace allocate_workspace(Call& call, const Prepared& prepared) {
  if (!prepared.workspace_allocator.is_valid()) return {};
  const nb::object memory = prepared.workspace_allocator();
  if (memory.is_none()) return {};
  const Array bytes = call.exchange.array(memory, {"the workspace"}, Access::fill);
  return {bytes.data, static_cast<std::size_t>(bytes.axis(-1).length)};
}

// For a call that is aligned and folded.
void run_launches(Call& call, const Prepared& prepared, Workspace workspace) {
  const Batches batches = call.batches();
  call.exchange.run([&](Stream stream) {
    for (std::int64_t launch = 0; launch < batches.launches(); ++launch)
      prepared.operation->run(call.arguments(batches, launch), stream, workspace);
  });
}

void align_again(Call& call, const Prepared& prepared) {
  call.align(prepared.uses);
  if (prepared.folds_batch) call.fold_batch_into_rows();
}

nb::object run_again(Call& call, const Prepared& prepared) {
  nb::object returned = prepared.results.provide(call);
  const Workspace workspace = allocate_workspace(call, prepared);
  if (const std::optional<Replay>& replay = prepared.replay) {
    const auto contents = call.contents(replay->slots());
    if (call.exchange.try_run([&](Stream stream) { return replay->try_run(contents, stream, workspace); }))
      return returned;
  }
  align_again(call, prepared);
  run_launches(call, prepared, workspace);
  return returned;
}

nb::object run(const nb::tuple& arguments) {
  static Cache& cache = *new Cache;
  Call call(arguments);
  fmt::memory_buffer bytes;
  call.write_key(bytes);
  const std::string_view key(bytes.data(), bytes.size());
  if (const std::shared_ptr<const Prepared> prepared = cache.find(key)) return run_again(call, *prepared);

  nb::object returned;
  const std::shared_ptr<Prepared> prepared = describe(call, returned);
  if (call.exchange.computes()) plan(call, *prepared);
  cache.insert(key, prepared);
  run_launches(call, *prepared, allocate_workspace(call, *prepared));
  return returned;
}

// Adds a call's launches to `products`, and gives its results. The library plans a list by itself.
nb::object add_products(Call& call, std::vector<GemmArguments>& products) {
  static Cache& cache = *new Cache;
  fmt::memory_buffer bytes;
  call.write_key(bytes);
  const std::string_view key(bytes.data(), bytes.size());
  nb::object returned;
  if (const std::shared_ptr<const Prepared> prepared = cache.find(key)) {
    returned = prepared->results.provide(call);
    align_again(call, *prepared);
  } else {
    cache.insert(key, describe(call, returned));
  }
  const Batches batches = call.batches();
  for (std::int64_t launch = 0; launch < batches.launches(); ++launch)
    products.push_back(call.arguments(batches, launch));
  return returned;
}

// The calls have the same epilogue and options.
nb::list run_list(const nb::list& calls) {
  nb::list results;
  std::vector<GemmArguments> products;
  std::optional<Call> first;
  for (const nb::handle arguments : calls) {
    try {
      Call call(nb::cast<nb::tuple>(arguments));
      if (call.convolution) fail_type("a convolution takes no lists; pass arrays");
      const nb::object returned = add_products(call, products);
      if (first) {
        first->exchange.adopt(call.exchange);
      } else {
        first = std::move(call);
      }
      results.append(returned);
    } catch (const Error& error) {
      fail(error.status(), "product {}: {}", results.size(), error.what());
    }
  }
  if (!first) return results;
  const Request request = {first->epilogue, true, first->stated, on_device(first->exchange.device(), first->options)};
  first->exchange.run([&](Stream stream) { run_products(request, products, stream); });
  return results;
}

PlanRequest request_of(const nb::tuple& arguments) {
  Call call(arguments);
  nb::object returned;
  PlanRequest request = describe(call, returned)->request;
  request.example = std::make_shared<const GemmArguments>(call.arguments(call.batches(), 0));
  return request;
}

const Bindings operation_bindings([](nb::module_& module) {
  const nb::class_<PlanRequest> request(module, "Request");
  module.def("run", run);
  module.def("run_list", run_list);
  module.def("request_of", request_of);
});

}  // namespace
}  // namespace stiletto::python
