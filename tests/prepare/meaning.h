// What a contraction's operands stand for, from the definitions in the public headers. It is the same before a
// preparation and after, so a test needs no engine: it looks at what one would be given.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <vector>

#include "numeric/types.h"
#include "prepare/preparation.h"
#include "runtime/memory.h"
#include "tensor/views.h"

namespace stiletto::prepare {

using Element = std::complex<double>;

struct Matrices {
  std::int64_t entries = 0, rows = 0, columns = 0;
  std::vector<Element> values = std::vector<Element>(entries * rows * columns);

  Element& operator()(std::int64_t entry, std::int64_t row, std::int64_t column) {
    return values.at((entry * rows + row) * columns + column);
  }
  std::int64_t whole(std::int64_t entry, std::int64_t row, std::int64_t column) {
    return static_cast<std::int64_t>((*this)(entry, row, column).real());
  }

  template <class Visit>
  void for_each(const Visit& visit) {
    for (std::int64_t i = 0; i < std::ssize(values); ++i) visit(i / columns / rows, i / columns % rows, i % columns);
  }
};

class Meaning {
 public:
  Meaning(const Contraction& contraction, const Bindings& bindings, Device device)
      : contraction_(contraction), bindings_(bindings), device_(device) {}

  // The bytes come to the host as they lie, which takes no kernel.
  Matrices read(const void* data, const Storage& storage, std::int64_t rows, std::int64_t columns) const {
    const std::int64_t entries = contraction_.batch_count;
    TensorView view = {nullptr,
                       storage.type,
                       {entries, rows, columns},
                       {storage.batch_stride, storage.row_stride, storage.column_stride}};
    if (storage.interleave.group > 1) view.interleave = {storage.interleave.axis + 1, storage.interleave.group};
    const ByteSpan span = byte_span(view);
    std::vector<std::byte> bytes(span.size() + 1);
    if (span.size() > 0)
      copy_bytes(static_cast<const std::byte*>(data) + span.begin, device_, bytes.data(), Device::host(), span.size());
    view.data = bytes.data() - span.begin;
    const std::vector<double> parts = read_values(view);
    Matrices matrices{entries, rows, columns};
    for (std::size_t i = 0; i < matrices.values.size(); ++i)
      matrices.values[i] = is_complex(storage.type) ? Element(parts[2 * i], parts[2 * i + 1]) : parts[i];
    return matrices;
  }

  Matrices operand(Which which) const {
    const bool is_a = which == Which::a;
    const Source& source = is_a ? contraction_.a : contraction_.b;
    const Bindings::Operand& bound = is_a ? bindings_.a : bindings_.b;
    const std::optional<RowMap> gather = is_a ? contraction_.gather : std::nullopt;
    const std::int64_t rows = gather ? gather->rows : is_a ? contraction_.m : contraction_.n;
    Matrices stored =
        source.positions ? decompressed(source, bound, rows) : read(bound.data, source.storage, rows, k());
    if (source.zero_points) apply(stored, *source.zero_points, bound.zero_points, std::minus());
    if (source.scales) apply(stored, *source.scales, bound.scales, std::multiplies());
    if (source.form != Form{} && source.row_shift + source.depth_shift == 0) stored = expanded(stored, source.form);
    if (source.order) stored = in_true_places(stored, read(bound.order, *source.order, 1, k()));
    return gather ? gathered(stored, read(bindings_.gather, gather->storage, contraction_.m, 1)) : stored;
  }

  // Complex sums come as pairs of columns. A row of no group is 0.
  Matrices sums() const {
    Matrices a = operand(Which::a), b = operand(Which::b), sums{a.entries, a.rows, b.rows};
    const std::optional<GroupTable>& groups = contraction_.groups;
    const std::vector<std::int64_t> ends = groups ? ends_of_groups() : std::vector<std::int64_t>();
    sums.for_each([&](auto entry, auto i, auto j) {
      for (std::int64_t l = 0; l < k(); ++l) {
        const std::int64_t place = groups && groups->divides_rows() ? i : l;
        if (groups && (place < ends[entry] || place >= ends[entry + 1])) continue;
        const Element x = a(entry, i, l), y = b(entry, j, l);
        sums(entry, i, j) += x.imag() == 0 && y.imag() == 0 ? x.real() * y.real() : x * y;
      }
    });
    if (const std::optional<Structure> structure = contraction_.adds_transpose) {
      Matrices product = sums;
      for (Element& value : product.values) value *= Element(bindings_.alpha, bindings_.imaginary_alpha);
      sums.for_each([&](auto entry, auto i, auto j) {
        const Element mirrored = product(entry, j, i);
        sums(entry, i, j) = product(entry, i, j) + (structure == Structure::hermitian ? conj(mirrored) : mirrored);
      });
    }
    return is_complex(contraction_.a.storage.type) || is_complex(contraction_.b.storage.type) ? as_pairs(sums) : sums;
  }

  static Matrices as_pairs(Matrices complex) {
    Matrices pairs{complex.entries, complex.rows, 2 * complex.columns};
    pairs.for_each([&](auto entry, auto i, auto j) {
      pairs(entry, i, j) = j % 2 == 0 ? complex(entry, i, j / 2).real() : complex(entry, i, j / 2).imag();
    });
    return pairs;
  }

 private:
  std::int64_t k() const { return contraction_.k; }

  // With a 0 before them.
  std::vector<std::int64_t> ends_of_groups() const {
    const GroupTable& groups = *contraction_.groups;
    Matrices given = read(bindings_.groups, groups.storage, contraction_.batch_count, 1);
    std::vector<std::int64_t> ends = {0};
    for (std::int64_t group = 0; group < given.rows; ++group) {
      const std::int64_t end = round_up(std::max(given.whole(0, group, 0), ends.back()), groups.multiple);
      ends.push_back(std::min(end, groups.divides_rows() ? contraction_.m : k()));
    }
    return ends;
  }

  template <class Operation>
  void apply(Matrices& values, const Scales& scales, const void* data, Operation operation) const {
    const bool restarts = contraction_.groups && !contraction_.groups->divides_rows();
    const std::vector<std::int64_t> ends = restarts ? ends_of_groups() : std::vector<std::int64_t>{0, k()};
    std::vector<std::int64_t> block_of(k());
    std::int64_t block = -1;
    for (std::size_t group = 1; group < ends.size(); ++group)
      for (std::int64_t l = ends[group - 1]; l < ends[group]; ++l)
        block_of[l] = block += (l - ends[group - 1]) % scales.block_depth == 0 ? 1 : 0;
    Matrices factors = read(data, scales.storage, divide_up(values.rows, scales.block_rows), block + 1);
    values.for_each([&](auto entry, auto i, auto l) {
      values(entry, i, l) = operation(values(entry, i, l), factors(entry, i / scales.block_rows, block_of[l]));
    });
  }

  Matrices decompressed(const Source& source, const Bindings::Operand& bound, std::int64_t rows) const {
    const int chunk = source.storage.type == DataType::tf32 ? 2 : 4;
    Matrices kept = read(bound.data, source.storage, rows, divide_up(k(), chunk) * chunk / 2);
    Matrices words = read(bound.positions, *source.positions, rows, divide_up(k(), 8 * chunk));
    Matrices dense{kept.entries, rows, k()};
    kept.for_each([&](auto entry, auto i, auto j) {
      const std::int64_t number = 2 * j / chunk, nibble = words.whole(entry, i, number / 8) >> number % 8 * 4 & 15;
      const std::int64_t l = number * chunk + (chunk == 2 ? (nibble == 0xe ? 1 : 0) : nibble >> j % 2 * 2 & 3);
      if (l < k()) dense(entry, i, l) = kept(entry, i, j);
    });
    return dense;
  }

  static Matrices expanded(Matrices stored, Form form) {
    Matrices full = stored;
    full.for_each([&](auto entry, auto i, auto l) {
      Element& value = full(entry, i, l);
      const bool is_hermitian = form.structure == Structure::hermitian;
      if (form.structure != Structure::general && (form.triangle == Triangle::lower ? l > i : l < i))
        value = form.structure == Structure::symmetric ? stored(entry, l, i)
                : is_hermitian                         ? conj(stored(entry, l, i))
                                                       : 0;
      if (i == l && is_hermitian) value = value.real();
      if (i == l && form.structure == Structure::unit_triangular) value = 1;
      if (form.conjugated) value = conj(value);
    });
    return full;
  }

  static Matrices in_true_places(Matrices stored, Matrices order) {
    Matrices placed{stored.entries, stored.rows, stored.columns};
    stored.for_each([&](auto entry, auto i, auto l) {
      const std::int64_t place = order.whole(entry, 0, l);
      if (place >= 0 && place < stored.columns) placed(entry, i, place) += stored(entry, i, l);
    });
    return placed;
  }

  static Matrices gathered(Matrices stored, Matrices indices) {
    Matrices rows{stored.entries, indices.rows, stored.columns};
    rows.for_each([&](auto entry, auto i, auto l) {
      const std::int64_t row = indices.whole(0, i, 0);
      if (row >= 0 && row < stored.rows) rows(entry, i, l) = stored(entry, row, l);
    });
    return rows;
  }

  const Contraction& contraction_;
  const Bindings& bindings_;
  Device device_;
};

}  // namespace stiletto::prepare
