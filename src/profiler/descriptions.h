// From each operation's arguments to what it runs. These also fill in what the settings leave open, so that a report
// shows what was run.
#pragma once

#include "profiler/case.h"
#include "profiler/settings.h"

namespace stiletto::profiler {

Case describe_gemm(Settings& settings);
Case describe_block_scaled_gemm(Settings& settings);
Case describe_blockwise_gemm(Settings& settings);
Case describe_sparse_gemm(Settings& settings);
Case describe_conv2d(Settings& settings);
Case describe_conv3d(Settings& settings);
Case describe_equivalent_gemm(Settings& settings);
Case describe_rank_k(Settings& settings);
Case describe_rank_2k(Settings& settings);
Case describe_trmm(Settings& settings);
Case describe_symm(Settings& settings);
Case describe_grouped_gemm(Settings& settings);
Case describe_apply(Settings& settings);

}  // namespace stiletto::profiler
