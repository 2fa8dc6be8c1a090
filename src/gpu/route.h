// A way to divide an epilogue between a GEMM kernel and the passes that follow it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gpu/fusion.h"
#include "gpu/launch_list.h"

namespace stiletto::gpu {

struct Route {
  std::shared_ptr<const Fusion> fusion;
  std::optional<Pass> unfused = {};  // All that follows the product, if the kernel only stores its sums.
  Arena arena = Arena();

  // Ends the name of a plan.
  std::string_view suffix() const { return unfused ? "_unfused" : ""; }

  // What the passes after the kernel add for a result of so many elements.
  double microseconds_after(double elements) const;
};

// The fused route first, if there is one; and the unfused one wherever some kernel could not take that. The contraction
// is plain, and has a product, which is not empty.
std::vector<Route> routes_for(const Contraction& contraction, std::vector<Rejection>& rejections);

// All but the epilogue, which the routes stand for.
Contraction product_of(Contraction contraction);

// The epilogue as every GPU kernel rounds it.
Pass gpu_pass_of(const Contraction& contraction);

// The part of a plan that comes after the GEMM kernels.
class Sequel {
 public:
  // For kernels whose chunks have so many of the problem's rows and columns.
  Sequel(const Route& route, epilogue::Shape chunk, Arena arena, const Target& target);

  const std::vector<Argument>& arguments() const { return finishing_.arguments; }
  void append_to(LaunchList::Contents& plan) const;

 private:
  Arena arena_;
  Finishing finishing_;
  std::vector<std::shared_ptr<const Launch>> launches_;
};

}  // namespace stiletto::gpu
