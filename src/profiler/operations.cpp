#include "profiler/operations.h"

#include <algorithm>
#include <iterator>

#include "profiler/descriptions.h"
#include "profiler/text.h"
#include "profiler/tile_arguments.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view conv2d_columns =
    "conv_kind,n,h,w,c,k,r,s,p,q,g,pad_h,pad_w,stride_h,stride_w,dilation_h,dilation_w,Activation,Filter,Output,"
    "conv_mode,iterator_algorithm,alpha,beta,split_k_mode,split_k_slices,eq_gemm_provider";
constexpr std::string_view fallback_columns = "cluster_m_fallback,cluster_n_fallback,cluster_k_fallback";
constexpr std::string_view cluster_columns =
    "cluster_m,cluster_n,cluster_k,cluster_m_fallback,cluster_n_fallback,cluster_k_fallback";

constexpr std::string_view convolution_types = "bf16,f16,f32", blas_types = "bf16,f32,f64";

constexpr std::string_view arguments_of_every_product =
    "C,accum,math,split_k_mode,split_k_slices,use_pdl,batch_invariant,constant_weights";

std::vector<const Argument*> arguments_listed_for(const OperationKind& operation) {
  std::vector<const Argument*> found;
  for (const std::string_view list :
       {operation.columns, operation.extras, operation.has_product ? arguments_of_every_product : ""})
    for (const std::string_view spelling : split(list, ','))
      if (const Argument* argument = find_argument(spelling); argument && std::ranges::count(found, argument) == 0)
        found.push_back(argument);
  return found;
}

}  // namespace

std::string_view OperationKind::name() const { return usual_spelling(spellings); }

const std::vector<const Argument*>& OperationKind::arguments() const {
  static const auto of_each = [] {
    std::vector<std::vector<const Argument*>> all;
    std::ranges::transform(all_operations(), std::back_inserter(all), arguments_listed_for);
    return all;
  }();
  return of_each[this - all_operations().data()];
}

std::string_view OperationKind::default_of(const Argument& argument) const {
  for (const std::string_view entry : split(defaults, ','))
    if (const Words parts = split(entry, '='); parts.front() == argument.name()) return parts.back();
  return argument.default_text;
}

bool OperationKind::takes(const Argument& argument) const {
  return is_tile_argument(argument) || std::ranges::count(arguments(), &argument) > 0;
}

const std::vector<OperationKind>& all_operations() {
  static const std::vector<OperationKind> operations = {
      {.spellings = "gemm|Gemm",
       .reported_kind = "gemm",
       .help = "D = epilogue(alpha * A * B + beta * C)",
       .columns = "gemm_kind,m,n,k,A,B,C,D,alpha,beta,split_k_mode,split_k_slices,batch_count,raster_order,"
                  "runtime_input_datatype_a,runtime_input_datatype_b,use_pdl,enable_sm90_mixed_dtype_shuffle_test,"
                  "swizzle_size",
       .extras = "scales,fast_accumulation,group_size,scale_type,zero_points,activation_order,conjugate,pointer_arrays",
       .common_types = "bf16,f16,fe4m3,s8,f32",
       .describe = describe_gemm},
      {.spellings = "block_scaled_gemm|blockScaledGemm|BlockScaledGemm",
       .reported_kind = "gemm",
       .help = "The same in MX formats, with a fue8m0 scale for 32 values along K, or in NVFP4, with a fue4m3 for 16",
       .columns = "gemm_kind,m,n,k,A,B,C,D,alpha,beta,split_k_mode,split_k_slices,batch_count,runtime_input_datatype_a,"
                  "runtime_input_datatype_b,raster_order,swizzle_size,use_pdl",
       .extras = "scale_type",
       .describe = describe_block_scaled_gemm,
       .bytes = bytes_with_padded_scales},
      {.spellings = "blockwise_gemm|blockwiseGemm",
       .reported_kind = "gemm",
       .help = "The same in FP8, with an F32 scale for each block of A and B",
       .columns = "gemm_kind,m,n,k,scale_vec_size_m,scale_vec_size_n,scale_vec_size_k,A,B,C,D,alpha,beta,split_k_mode,"
                  "split_k_slices,batch_count,runtime_input_datatype_a,runtime_input_datatype_b,raster_order,"
                  "swizzle_size,use_pdl",
       .describe = describe_blockwise_gemm},
      {.spellings = "spgemm|SparseGemm",
       .reported_kind = "spgemm",
       .help = "A GEMM with a 2:4 sparse operand; k is the dense depth",
       .columns = "gemm_kind,m,n,k,A,B,C,E,alpha,beta,split_k_slices,batch_count",
       .extras = "D,sparse_operand",
       .empty_columns = fallback_columns,
       .common_types = "bf16,f16,fe4m3,s8",
       .describe = describe_sparse_gemm},
      {.spellings = "conv2d|Conv2d",
       .reported_kind = "conv2d",
       .help = "A convolution of images or one of its gradients, then alpha, beta and the epilogue",
       .columns = conv2d_columns,
       .defaults = "n=1,k=64",
       .empty_columns = cluster_columns,
       .common_types = convolution_types,
       .cues =
           "conv_kind,h,w,c,r,s,p,q,g,pad_h,pad_w,stride_h,stride_w,dilation_h,dilation_w,conv_mode,iterator_algorithm,"
           "Activation,Filter,Output",
       .describe = describe_conv2d,
       .bytes = bytes_of_implicit_gemm},
      {.spellings = "conv3d|Conv3d",
       .reported_kind = "conv3d",
       .help = "The same of volumes",
       .columns =
           "conv_kind,n,d,h,w,c,k,t,r,s,z,p,q,pad_d,pad_h,pad_w,stride_d,stride_h,stride_w,dilation_d,dilation_h,"
           "dilation_w,Activation,Filter,Output,conv_mode,iterator_algorithm,alpha,beta,split_k_mode,"
           "split_k_slices,eq_gemm_provider",
       .extras = "g",
       .defaults = "n=1,d=8,h=14,w=14,c=32,k=32,t=3",
       .empty_columns = cluster_columns,
       .common_types = convolution_types,
       .cues = "d,t,z,pad_d,stride_d,dilation_d",
       .describe = describe_conv3d,
       .bytes = bytes_of_implicit_gemm},
      {.spellings = "rank_k|RankK",
       .reported_kind = "rank_k",
       .help = "One triangle of alpha * A * A^T + beta * C, where A is n x k",
       .columns = "rank_k_kind,n,k,A,C,fill_mode,blas_mode,alpha,beta,split_k_slices,batch_count",
       .extras = "D",
       .empty_columns = fallback_columns,
       .common_types = blas_types,
       .describe = describe_rank_k},
      {.spellings = "rank_2k|Rank2K",
       .reported_kind = "rank_2k",
       .help = "One triangle of alpha * (A * B^T + B * A^T) + beta * C, where A and B are n x k",
       .columns = "rank_k_kind,n,k,A,B,C,fill_mode,blas_mode,alpha,beta,split_k_slices,batch_count",
       .extras = "D",
       .empty_columns = fallback_columns,
       .common_types = blas_types,
       .describe = describe_rank_2k,
       .bytes = bytes_of_rank_2k},
      {.spellings = "trmm|Trmm",
       .reported_kind = "trmm",
       .help = "alpha * A * B or alpha * B * A, plus beta * C, where A is triangular and B is m x n",
       .columns = "trmm_kind,m,n,A,side_mode,fill_mode,diag_type,B,D,alpha,beta,split_k_slices,batch_count",
       .empty_columns = fallback_columns,
       .common_types = blas_types,
       .describe = describe_trmm},
      {.spellings = "symm|Symm",
       .reported_kind = "symm",
       .help = "The same with a symmetric or Hermitian A",
       .columns = "symm_kind,m,n,A,B,C,side_mode,fill_mode,blas_mode,alpha,beta,split_k_slices,batch_count",
       .extras = "D",
       .empty_columns = fallback_columns,
       .common_types = blas_types,
       .describe = describe_symm},
      {.spellings = "grouped_gemm|GroupedGemm",
       .reported_kind = "grouped_gemm",
       .help = "A GEMM for each group: unrelated ones, or those of a mixture of experts",
       .columns = "gemm_kind,m,n,k,num_groups,A,B,C,D,alpha,beta,runtime_input_datatype_a,runtime_input_datatype_b,"
                  "raster_order,swizzle_size,use_pdl,problem-sizes,problem-sizes-file",
       .extras = "grouping,size_distribution,group_multiple,gather,scatter,scales,fast_accumulation,group_size,"
                 "scale_type,zero_points,activation_order",
       .empty_columns = "m,n,k,num_groups,problem-sizes-file",
       .common_types = "bf16,f16,fe4m3",
       .cues = "num_groups,problem-sizes,problem-sizes-file,grouping,size_distribution,group_multiple,gather,scatter",
       .describe = describe_grouped_gemm,
       .bytes = bytes_without_scales},
      {.spellings = "eq_gemm|EqGemm",
       .reported_kind = "eq_gemm",
       .help = "The plain GEMM that has a convolution's M, N and K",
       .columns = conv2d_columns,
       .extras = "d,t,z,pad_d,stride_d,dilation_d",
       .defaults = "n=1,k=64,pad_d=0",
       .common_types = convolution_types,
       .describe = describe_equivalent_gemm,
       .must_be_named = true},
      {.spellings = "apply",
       .reported_kind = "apply",
       .help = "The epilogue by itself, on inputs of m x n; D is bf16 by default",
       .columns = "m,n,D,batch_count,use_pdl",
       .describe = describe_apply,
       .has_product = false,
       .must_be_named = true},
  };
  return operations;
}

const OperationKind& operation_named(std::string_view spelling) {
  Words choices;
  for (const OperationKind& operation : all_operations()) choices.push_back(operation.spellings);
  return all_operations()[read_choice(spelling, choices)];
}

}  // namespace stiletto::profiler
