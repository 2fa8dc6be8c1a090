#include "peers/cublaslt_api.h"

#include <string>

#include "runtime/fail.h"
#include "runtime/shared_library.h"

namespace stiletto::peers::cublaslt {
namespace {

Api load() {
  const std::string names[] = {"libcublasLt.so.13", "libcublasLt.so.12"};
  const auto library = SharedLibrary::open(names);
  if (!library)
    fail(Status::unavailable, "{} was not found; install cuBLAS, or add its folder to LD_LIBRARY_PATH", names[0]);

  Api loaded{};
  library->bind(loaded.status_name, "cublasLtGetStatusName");
  library->bind(loaded.create, "cublasLtCreate");
  library->bind(loaded.destroy, "cublasLtDestroy");
  library->bind(loaded.create_descriptor, "cublasLtMatmulDescCreate");
  library->bind(loaded.set_descriptor, "cublasLtMatmulDescSetAttribute");
  library->bind(loaded.destroy_descriptor, "cublasLtMatmulDescDestroy");
  library->bind(loaded.create_layout, "cublasLtMatrixLayoutCreate");
  library->bind(loaded.set_layout, "cublasLtMatrixLayoutSetAttribute");
  library->bind(loaded.destroy_layout, "cublasLtMatrixLayoutDestroy");
  library->bind(loaded.create_preference, "cublasLtMatmulPreferenceCreate");
  library->bind(loaded.set_preference, "cublasLtMatmulPreferenceSetAttribute");
  library->bind(loaded.destroy_preference, "cublasLtMatmulPreferenceDestroy");
  library->bind(loaded.heuristics, "cublasLtMatmulAlgoGetHeuristic");
  library->bind(loaded.matmul, "cublasLtMatmul");
  return loaded;
}

}  // namespace

const Api& api() {
  static const Api loaded = load();
  return loaded;
}

void check(Result result, const char* what) {
  if (result == Result::success) return;
  // It calls many a combination of types, layouts and scales that it lacks an invalid value.
  const bool refused =
      result == Result::not_supported || result == Result::invalid_value || result == Result::architecture_mismatch;
  fail(refused ? Status::not_supported : Status::device_failed, "cuBLASLt {} {} ({})",
       refused ? "refuses" : "failed on", what, api().status_name(result));
}

}  // namespace stiletto::peers::cublaslt
