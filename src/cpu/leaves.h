// The nodes without operands. Each function gives a tile of the node's own rows and columns.
#pragma once

#include "cpu/bound_pass.h"

namespace stiletto::cpu {

template <class Real>
struct Leaves {
  void operator()(const epilogue::Constant& constant) const;
  void operator()(const epilogue::Load& load) const;
  void operator()(const epilogue::Lookup& lookup) const;
  void operator()(const epilogue::Index& index) const;
  void operator()(const epilogue::Random& random) const;

  const Kernels& kernels;
  const BoundPass& pass;
  Tile tile;
  Rows<Real> to;  // Padded to whole vectors.
};

}  // namespace stiletto::cpu
