// The choices that all families of random cases make alike.
#pragma once

#include <cstdint>

#include "stiletto/planning.h"
#include "support/case_description.h"

namespace stiletto {

Numbers random_numbers(Dice& dice);
PlanOptions random_planning(Dice& dice);

// Floats of 8 to 32 bits, often with scales. The index walks through the shapes of blocks.
void choose_operands(GemmProblem& problem, std::uint64_t index, Dice& dice);
bool suits_tensor_cores(const GemmProblem& problem);

// D, and at times alpha, C and an epilogue that works element by element.
void choose_results(GemmCase& gemm, Dice& dice);
void choose_c(GemmCase& gemm, bool is_d, Dice& dice);
bool d_can_be_c(const GemmProblem& problem);

// It brings `acc` to about 1. Being a power of two, it keeps whole sums exact.
double normalising_alpha(const GemmCase& gemm);

void choose_order_of_sums(GemmProblem& problem, PlanOptions& planning, Dice& dice);

}  // namespace stiletto
