#include "prepare/three_products.h"

#include <algorithm>
#include <utility>

#include "epilogue/complex.h"
#include "numeric/types.h"
#include "prepare/plain.h"
#include "problem/pass.h"

namespace stiletto::prepare {
namespace {

using namespace epilogue;

constexpr int products = 3;

// The workspace holds the sums, and after them what either plan needs.
class ThreeProductsPlan final : public Plan {
 public:
  ThreeProductsPlan(std::shared_ptr<const Plan> product, std::shared_ptr<const Plan> rest, std::size_t entry_bytes,
                    std::size_t sums_bytes)
      : product_(std::move(product)), rest_(std::move(rest)), entry_bytes_(entry_bytes), sums_bytes_(sums_bytes) {}

  std::string variant() const override { return product_->variant(); }

  KernelDescription describe() const override {
    KernelDescription description = product_->describe();
    description.predicted_microseconds += rest_->describe().predicted_microseconds;
    return description;
  }

  std::size_t workspace_bytes() const override {
    return sums_bytes_ + std::max(product_->workspace_bytes(), rest_->workspace_bytes());
  }

  std::vector<KernelSource> sources() const override {
    std::vector<KernelSource> all = product_->sources();
    for (KernelSource& source : rest_->sources()) all.push_back(std::move(source));
    return all;
  }

  void prepare() const override {
    product_->prepare();
    rest_->prepare();
  }

  void run(const Bindings& bindings, void* workspace, Stream stream) const override {
    auto* const sums = static_cast<std::byte*>(workspace);
    Bindings of_product = bindings, of_rest = bindings;
    of_product.inputs = {};
    of_product.outputs = {sums};
    of_rest.inputs.insert(of_rest.inputs.begin(), {{sums}, {sums + entry_bytes_}, {sums + 2 * entry_bytes_}});
    prepare();
    product_->run(of_product, sums + sums_bytes_, stream);
    rest_->run(of_rest, sums + sums_bytes_, stream);
  }

 private:
  std::shared_ptr<const Plan> product_, rest_;
  std::size_t entry_bytes_, sums_bytes_;
};

// Each entry of the batch becomes three, which store their bare sums.
std::shared_ptr<const Draft> draft_of_products(const Contraction& whole, const Site& site, const Storage& sums) {
  const auto draft = std::make_shared<Draft>(whole, site);
  if (whole.adds_transpose) join_transposed_product(*draft);
  for (const Which which : {Which::a, Which::b}) {
    Copy copy = take_form(*draft, which);
    copy.formula = Formula::complex_factors;
    copy.shape.entry = whole.batch_count;
    const Located factors = draft->take(whole.sums, {products * whole.batch_count, copy.shape.row, copy.shape.column});
    copy.to = factors;
    copy.to.storage.batch_stride *= products;
    copy.plane_stride = factors.storage.batch_stride;
    draft->replace(which, {copy}, factors);
  }
  Contraction& product = draft->contraction;
  GraphBuilder builder(whole.sums);
  product.epilogue = builder.finish({{builder.accumulator({whole.m, whole.n}), whole.sums}});
  product.inputs = {};
  product.outputs = {sums};
  product.batch_count *= products;
  product.math = Math::standard;
  if (product.written) product.written->column_shift = 0;
  return draft;
}

Contraction rest_of(const Contraction& whole, Storage sums) {
  GraphBuilder builder(whole.epilogue.precision);
  const auto load = [&](const char* name) {
    return builder.load(builder.declare({name, whole.sums, InputShape::full, Layout::row_major, whole.m, whole.n}));
  };
  const auto subtract = [&](NodeId from, NodeId node) { return builder.apply(Primitive::subtract, {from, node}); };
  const NodeId of_real = load("gemm.real_products"), of_imaginary = load("gemm.imaginary_products");
  const NodeId of_sums = load("gemm.products_of_sums");
  const Complex product = {subtract(of_real, of_imaginary), subtract(subtract(of_sums, of_real), of_imaginary)};

  Contraction rest = {.batch_count = whole.batch_count,
                      .m = whole.m,
                      .n = whole.n,
                      .epilogue = builder.finish(builder.insert(whole.epilogue, pairs_of(builder, product))),
                      .inputs = whole.inputs,
                      .outputs = whole.outputs,
                      .sums = whole.sums,
                      .written = whole.written};
  sums.batch_stride *= whole.batch_count > 1 ? products : 0;
  rest.inputs.insert(rest.inputs.begin(), products, sums);
  return rest;
}

}  // namespace

bool takes_three_products(const Contraction& contraction) {
  const DataType type = contraction.a.storage.type;
  return contraction.math == Math::three_products && (type == DataType::cf32 || type == DataType::cf64) &&
         contraction.b.storage.type == type && !contraction.groups && contraction.batch_count > 0 &&
         contraction.m > 0 && contraction.n > 0 && has_product(contraction);
}

Offers offers_of_three_products(const Contraction& contraction, const Site& site, const Planner& plan) {
  Arena arena;
  const Storage sums =
      arena.take(products * contraction.batch_count, {contraction.m, contraction.n}, contraction.sums).storage;
  Offers rest = plan(rest_of(contraction, sums));
  if (rest.plans.empty()) return rest;

  const std::shared_ptr<const Draft> draft = draft_of_products(contraction, site, sums);
  Offers offers = plan(draft->contraction);
  for (std::shared_ptr<const Plan>& offer : offers.plans)
    offer = std::make_shared<ThreeProductsPlan>(plan_around(draft, offer, "_three_products"), rest.plans.front(),
                                                bytes_of(sums.type, sums.batch_stride), arena.take(0));
  return offers;
}

}  // namespace stiletto::prepare
