#include "prepare/copies.h"

#include <mutex>
#include <utility>
#include <vector>

#include "numeric/types.h"
#include "runtime/device.h"
#include "tensor/transfer.h"
#include "tensor/views.h"

namespace stiletto::prepare {
namespace {

class CopyingPlan : public Plan {
 public:
  CopyingPlan(const Site& site, double microseconds) : site_(site), microseconds_(microseconds) {}

  std::string variant() const override { return "copy"; }
  KernelDescription describe() const override { return {.predicted_microseconds = is_on_gpu() ? microseconds_ : 0}; }

  void prepare() const override {
    const std::scoped_lock lock(loading_);
    if (!kernels_.empty()) return;
    std::vector<Kernel> loaded;
    for (const KernelSource& source : sources()) loaded.push_back(Kernel::load(source, site_.device.index));
    kernels_ = std::move(loaded);
  }

 protected:
  const Site& site() const { return site_; }
  bool is_on_gpu() const { return site_.device.is_cuda(); }
  const Kernel& first_kernel() const { return kernels_.front(); }

 private:
  Site site_;
  double microseconds_;
  mutable std::mutex loading_;
  mutable std::vector<Kernel> kernels_;
};

class CellsPlan final : public CopyingPlan {
 public:
  CellsPlan(const Step& step, const Site& site) : CopyingPlan(site, microseconds_of(step)), step_(step) {}

  std::vector<KernelSource> sources() const override {
    return is_on_gpu() ? std::vector{kernel_source(step_, site())} : std::vector<KernelSource>{};
  }

  void run(const Bindings& bindings, void* /*workspace*/, Stream stream) const override {
    constexpr std::size_t offsets[] = {0};
    const Memory memory = {bindings, static_cast<std::byte*>(bindings.outputs.front()), offsets};
    if (!is_on_gpu()) return run_on_host(step_, memory);
    prepare();
    const GpuScope scope(site().device.index);
    enqueue(step_, first_kernel(), site(), memory, stream);
  }

 private:
  Step step_;
};

double microseconds_to_move(const TensorView& view) {
  return microseconds_of(
      Copy{.reading = {{{}, {view.type}}}, .shape = {1, 1, element_count(view.shape)}, .to = {{}, {view.type}}});
}

class MovePlan final : public CopyingPlan {
 public:
  MovePlan(const TensorView& from, const TensorView& to, const Site& site)
      : CopyingPlan(site, microseconds_to_move(to)),
        transfer_(from.type == to.type ? Transfer::copying(to.type) : Transfer::converting(from.type, to.type)),
        walks_(transfer_.walks(from, to)),
        like_from_(from.data),
        like_to_(to.data) {}

  std::vector<KernelSource> sources() const override {
    std::vector<KernelSource> all;
    for (const Walk& walk : walks_)
      if (is_on_gpu())
        all.push_back(transfer_kernel_source(transfer_, like_from_, like_to_, walk, site().compute_capability));
    return all;
  }

  void run(const Bindings& bindings, void* /*workspace*/, Stream stream) const override {
    for (const Walk& walk : walks_) {
      if (is_on_gpu())
        transfer_on_gpu(transfer_, bindings.a.data, bindings.outputs.front(), walk, site().device.index, stream);
      else
        transfer_on_host(transfer_, bindings.a.data, bindings.outputs.front(), walk);
    }
  }

 private:
  Transfer transfer_;
  std::vector<Walk> walks_;
  const void *like_from_, *like_to_;
};

}  // namespace

std::shared_ptr<const Plan> plan_copy(Copy copy, const Site& site) {
  copy.reading.from.address = {Address::Kind::elements};
  copy.to.address = {Address::Kind::buffer};
  return std::make_shared<CellsPlan>(copy, site);
}

std::shared_ptr<const Plan> plan_move(const TensorView& from, const TensorView& to, const Site& site) {
  return std::make_shared<MovePlan>(from, to, site);
}

}  // namespace stiletto::prepare
