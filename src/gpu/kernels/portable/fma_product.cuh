// A warp's sums of F32 by FMA, one value of K at a time.
//
// Both panels have lines across K, so that a lane reads four neighbouring rows at once. Read along K, half of the
// values would land in the register bank of the sum that they are added to, which costs a cycle each time.
#pragma once

#include "gpu/kernels/portable/panel.cuh"

namespace stiletto::gpu::portable {

template <class Config>
class FmaProduct {
  using Warp = WarpTile<Config>;

  // One operand's rows, which `Lanes` lanes take in turn, a run each.
  template <class Operand, int Rows, int Lanes>
  struct Side {
    static constexpr int count = Rows / Lanes, run = count < 4 ? count : 4, runs = count / run;

    Side(u32 warp_row, u32 lane) : first(warp_row + lane * run), offset(Panel<Operand>::offset_of(first, 0)) {}

    static constexpr int distance_of(int i) { return i / run * run * Lanes + i % run; }

    void read(u32 stage, int k, Run<float, run> (&to)[runs]) const {
#pragma unroll
      for (int i = 0; i < runs; ++i)
        to[i] = shared_at<Run<float, run>>(stage + Panel<Operand>::moved(offset, distance_of(i * run), k));
    }

    const u32 first, offset;
  };
  using Left = Side<typename Config::A, Warp::rows, 8>;
  using Right = Side<typename Config::B, Warp::columns, 4>;

 public:
  static constexpr int slices = Config::depth;

  struct Fragments {
    Run<float, Left::run> a[Left::runs];
    Run<float, Right::run> b[Right::runs];
  };

  void read(u32 stage, int slice, Fragments& fragments) const {
    left_.read(stage, slice, fragments.a);
    right_.read(stage, slice, fragments.b);
  }

  void multiply(u32 /*stage*/, int /*slice*/, const Fragments& fragments) {
#pragma unroll
    for (int j = 0; j < Right::count; ++j) {
#pragma unroll
      for (int turn = 0; turn < Left::count; ++turn) {
        const int i = j % 2 == 0 ? turn : Left::count - 1 - turn;  // Each FMA shares an operand with the last.
        sums_[i][j] = fmaf(fragments.a[i / Left::run].values[i % Left::run],
                           fragments.b[j / Right::run].values[j % Right::run], sums_[i][j]);
      }
    }
  }

  // One at a time, since a wider store would tie the sums to registers in banks that do not suit the multiplications.
  void leave_in_shared_memory() const {
#pragma unroll
    for (int i = 0; i < Left::count; ++i)
#pragma unroll
      for (int j = 0; j < Right::count; ++j)
        const_cast<volatile float&>(
            SumTile<Config>::template at<1>(left_.first + Left::distance_of(i), right_.first + Right::distance_of(j))
                .values[0]) = sums_[i][j];
  }

 private:
  Left left_{Warp::row(), lane_index() / 4};
  Right right_{Warp::column(), lane_index() % 4};
  float sums_[Left::count][Right::count] = {};
};

}  // namespace stiletto::gpu::portable
