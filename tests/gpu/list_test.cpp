// Lists of unrelated products, on either side of the length that a kernel's arguments can hold.
#include <gtest/gtest.h>

#include <deque>
#include <vector>

#include "library/product_list.h"
#include "runtime/stream.h"
#include "stiletto/error.h"
#include "stiletto/fill.h"
#include "stiletto/gemm.h"
#include "stiletto/warm_up.h"
#include "support/gpu.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

class ListGpu : public ::testing::TestWithParam<int> {
 protected:
  // Of whole numbers, whose sums are exact.
  TensorView matrix(DataType type, std::int64_t rows, std::int64_t columns) {
    const Tensor& made = kept_.emplace_back(type, Extents{rows, columns}, Layout::row_major, Device::cuda(0));
    Distribution values = Distribution::uniform(-3, 3);
    values.fraction_bits = 0;
    fill(made, values, kept_.size());
    return made;
  }

  std::vector<GemmArguments> make_products() {
    std::vector<GemmArguments> products;
    for (int i = 0; i < GetParam(); ++i) {
      const std::int64_t m = 1 + i % 7 * 50, n = 8 + i % 5 * 72, k = 8 + i % 3 * 96;
      products.push_back({.a = matrix(DataType::bf16, m, k),
                          .b = matrix(DataType::bf16, n, k).transposed(),
                          .d = matrix(DataType::f32, m, n),
                          .alpha = 2.0 + i});
    }
    return products;
  }

  void expect_right(const std::vector<GemmArguments>& products) {
    for (const GemmArguments& product : products) {
      const TensorView alone = matrix(DataType::f32, product.d.shape[0], product.d.shape[1]);
      gemm(product.a, product.b, alone, {.alpha = product.alpha, .backend = Backend::reference});
      ASSERT_EQ(read_values(product.d), read_values(alone)) << "alpha " << product.alpha;
    }
  }

 private:
  std::deque<Tensor> kept_;
};

// The second list's tensor maps take the place of the first's, and neither is on the host when the graph runs.
TEST_P(ListGpu, IsOneLaunchAndSharesItsWorkspaceWithTheNextInAGraph) {
  SKIP_WITHOUT_GPU();
  const std::vector<GemmArguments> first = make_products(), second = make_products();
  const ProductList list(Request{}, first);
  const ProductList::Call call = list.checked(first);
  EXPECT_EQ(call.launches.size(), uses_hopper_engine() ? 1 : first.size());

  const auto bytes = static_cast<std::int64_t>(call.workspace_bytes) + 1;
  const Tensor memory(DataType::u8, {bytes}, Layout::row_major, Device::cuda(0));
  const Workspace workspace = {memory.view().data, call.workspace_bytes + 1};
  const auto stream = make_stream(0);
  const CapturedGraph graph(0, stream.get(), [&] {
    list.run(first, stream.get(), workspace);
    list.run(second, stream.get(), workspace);
  });
  synchronize(Device::cuda(0));
  graph.replay(stream.get());
  synchronize(Device::cuda(0), stream.get());
  expect_right(first);
  expect_right(second);
}

class ListGpuStrictly : public ListGpu {};

TEST_P(ListGpuStrictly, WritesNothingIfALaterLaunchHasNoKernel) {
  SKIP_WITHOUT_GPU();
  std::vector<GemmArguments> products = make_products();
  gemm(products);
  fill(products.front().d, Distribution::whole_numbers(7, 7));
  const std::vector<double> before = read_values(products.front().d);
  const ScratchFolder folder;
  const ScopedVariable cache("STILETTO_CACHE", folder.path().c_str());
  products.push_back(
      {.a = matrix(DataType::f64, 8, 8), .b = matrix(DataType::f32, 8, 8), .d = matrix(DataType::s16, 8, 8)});
  const bool was_strict = set_strict(true);
  EXPECT_THROW(gemm(products), Error);
  set_strict(was_strict);
  EXPECT_EQ(read_values(products.front().d), before);
}

INSTANTIATE_TEST_SUITE_P(Lengths, ListGpuStrictly, ::testing::Values(2));
INSTANTIATE_TEST_SUITE_P(Lengths, ListGpu, ::testing::Values(2, 20, 32, 33, 1025));

}  // namespace
}  // namespace stiletto
