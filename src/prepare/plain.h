#pragma once

#include "prepare/draft.h"

namespace stiletto::prepare {

bool has_product(const Contraction& contraction);

// Plans the copies that leave none of what contraction.h marks "before preparation".
void make_plain(Draft& draft);

// Turns a product that adds its transpose into one product over twice the depth.
void join_transposed_product(Draft& draft);

// A copy, still without a destination, of the matrix that an operand stands for. Of its form only the hint is left.
Copy take_form(Draft& draft, Which which);

}  // namespace stiletto::prepare
