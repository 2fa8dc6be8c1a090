#include "profiler/checking.h"

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <string>

#include "numeric/types.h"
#include "profiler/host_memory.h"
#include "profiler/row_sample.h"
#include "reference/resident_tensor.h"
#include "reference/verify.h"
#include "stiletto/error.h"
#include "tensor/views.h"

namespace stiletto::profiler {
namespace {

// The reference reads every tensor on the host, and may copy the outputs once more. It works on a panel of four
// million sums at a time, but on one whole row at least.
double host_bytes_to_verify(const Workload& workload) {
  constexpr double panel_sums = 1 << 22, bytes_per_sum = 24, bytes_per_column = 300;
  double working = 0;
  for (const GemmProblem& problem : workload.work().products) {
    const auto m = static_cast<double>(problem.m), n = static_cast<double>(problem.n);
    if (m > 0) working = std::max(working, bytes_per_sum * std::min(m * n, panel_sums) + bytes_per_column * n);
  }
  const std::size_t fetched = workload.device().is_cuda() ? workload.input_bytes() + workload.output_bytes() : 0;
  return working + static_cast<double>(fetched + workload.output_bytes());
}

// A copy of each output, if the product is to leave some of their elements alone.
std::vector<Tensor> outputs_to_keep(const GemmProblem& problem, const GemmArguments& arguments) {
  std::vector<Tensor> copies;
  const bool leaves_rows = problem.groups && problem.groups->kind == Grouping::row_counts;
  if (leaves_rows || problem.d.form.structure != Structure::general)
    for (const TensorView& output : outputs_in(arguments))
      copy(output, copies.emplace_back(output.type, output.shape, Layout::row_major, output.device));
  return copies;
}

std::string product_label(const Case& work, std::size_t index) {
  return work.is_list() ? fmt::format("product {}: ", index) : "";
}

// Of the first product that is wrong, or else of the last.
reference::Verdict hold_to_bound(const Workload& workload, const Check& check, reference::Accumulation accumulation,
                                 const std::vector<Tensor>& kept) {
  const Case& work = workload.work();
  reference::Verdict verdict = {.passed = true};
  for (std::size_t index = 0; index < work.products.size() && verdict.passed; ++index) {
    const GemmProblem& problem = check.as_computed.empty() ? work.products[index] : check.as_computed[index];
    const GemmArguments& arguments = workload.products()[index];
    const RowSample checked = check.samples_rows ? sample_rows(problem, arguments) : RowSample{problem, arguments};
    const bool is_whole = checked.problem.m == problem.m;
    const std::vector<TensorView> before(kept.begin(), is_whole ? kept.end() : kept.begin());
    verdict = reference::verify(checked.problem, checked.arguments, accumulation, before);
    verdict.summary.insert(0, product_label(work, index));
    if (!is_whole) verdict.summary += fmt::format(", in a sample of {} rows", checked.problem.m);
  }
  return verdict;
}

// The first output that is not within it; empty if there is none. As in cutlass_profiler, integers and complex numbers
// must be equal.
std::string breach_of(const Tolerance& tolerance, const Workload& workload) {
  const Workload solved = workload.copy_on(workload.device());
  solve_by_reference(solved);
  for (std::size_t index = 0; index < workload.products().size(); ++index) {
    const GemmArguments &ours = workload.products()[index], &theirs = solved.products()[index];
    const std::vector<TensorView> actual = outputs_in(ours), expected = outputs_in(theirs);
    for (std::size_t output = 0; output < actual.size(); ++output) {
      const DataType type = actual[output].type;
      const Comparison found = compare(joined(actual[output], output == 0 ? ours.d_pieces : Pieces{}),
                                       joined(expected[output], output == 0 ? theirs.d_pieces : Pieces{}),
                                       row_of(type).is_integer() || is_complex(type) ? Tolerance::exact() : tolerance);
      if (!found.passed())
        return fmt::format(
            "{}output {} is within the derived bound, but not within --epsilon={} --nonzero-floor={}: {}",
            product_label(workload.work(), index), output, tolerance.epsilon, tolerance.nonzero_floor,
            to_string(found));
    }
  }
  return "";
}

Disposition disposition_after(Status status) {
  if (status == Status::not_supported) return Disposition::not_supported;
  return status == Status::out_of_memory ? Disposition::out_of_memory : Disposition::failed;
}

}  // namespace

void check_launch(const Launch& launch, const Workload& workload, const Check& check, Row& row) {
  const bool verifies = !check.references.empty();
  if (verifies) require_host_memory(host_bytes_to_verify(workload), "to verify the result");
  workload.poison_output();
  const std::vector<Tensor> kept = verifies && check.as_computed.empty()
                                       ? outputs_to_keep(workload.problem(), workload.arguments())
                                       : std::vector<Tensor>();
  launch(0, nullptr);
  synchronize(workload.device());
  row.disposition = Disposition::not_verified;
  row.references.clear();

  const bool on_tensor_cores = row.description ? row.description->tensor_cores : workload.device().is_cuda();
  const auto accumulation = on_tensor_cores ? reference::Accumulation::tensor_cores : reference::Accumulation::f32;
  for (const Device device : check.references) {
    std::optional<Workload> moved;
    const Workload& judged = device == workload.device() ? workload : moved.emplace(workload.copy_on(device));
    reference::Verdict verdict = hold_to_bound(judged, check, accumulation, kept);
    if (verdict.passed && check.tolerance)
      if (const std::string breach = breach_of(*check.tolerance, judged); !breach.empty()) verdict = {false, breach};
    row.disposition = verdict.passed ? Disposition::passed : Disposition::incorrect;
    row.references.push_back({device.is_cuda() ? "reference_device" : "reference_host", row.disposition});
    row.verification = verdict.summary;
    if (verdict.passed) continue;
    row.note = "the result is wrong: " + verdict.summary;
    return;
  }
}

void solve_by_reference(const Workload& workload) {
  require_host_memory(host_bytes_to_verify(workload), "for the reference's result");
  for (std::size_t index = 0; index < workload.products().size(); ++index)
    reference::gemm(workload.work().products[index], workload.products()[index]);
}

Tensor joined(const TensorView& view, const Pieces& pieces) {
  require_host_memory(static_cast<double>(element_count(view.shape)) * bits_of(view.type) / 8, "to read a tensor");
  Tensor whole(view.type, view.shape);
  reference::join(view, pieces, whole);
  return whole;
}

bool attempt(const std::function<void()>& work, const std::vector<Row*>& rows) {
  const auto enter = [&](Status status, const char* note) {
    for (Row* row : rows) {
      row->disposition = disposition_after(status);
      row->note = note;
    }
  };
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.status() == Status::unavailable) throw;
    enter(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    enter(Status::out_of_memory, "out of memory on the host; use a smaller problem");
  }
  return false;
}

}  // namespace stiletto::profiler
