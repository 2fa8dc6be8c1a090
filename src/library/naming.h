#pragma once

#include <string>
#include <string_view>

#include "stiletto/planning.h"
#include "stiletto/problem.h"

namespace stiletto {

// stiletto_gemm_<A>_<B>_<accumulator>_<C>_<D>_<layouts of A, B, D>[_<features>]_<variant>
//
// The parts are spelled and ordered as in CUTLASS's names, so that the same filters find them: `t` is row-major and `n`
// column-major (`h` and `c` if conjugated), a missing C is `void`, and a scaled operand is <M or N>x<K><scale
// type>x<type>, as in 1x128f32xe4m3. A side of a block that is `whole` shows as the letter of its axis. Features are
// such as b_sparse, d_lower_symmetric, three_tf32, grouped_row_ends, fastaccum, invariant and epilogue. Without a
// product the name is stiletto_apply_<D>_<its layout>_<variant>.
std::string operation_name(const GemmProblem& problem, std::string_view variant);

std::string_view name_of(SplitK mode);

}  // namespace stiletto
