// The functions that the language cannot define in itself. Their signatures are in functions.cpp.
#pragma once

#include "epilogue/functions.h"

namespace stiletto::epilogue::forms {

// column_forms.cpp
Values halves(const Call& call);
Values pairs(const Call& call);
Values split(const Call& call);
Values join_halves(const Call& call);
Values join_pairs(const Call& call);
Values concatenate(const Call& call);
Values tile(const Call& call);
Values row(const Call& call);
Values column(const Call& call);

// block_forms.cpp
Values reduce(const Call& call, Reduction reduction);
Values mean(const Call& call);
Values spread(const Call& call);
Values quantize(const Call& call);

// complex_forms.cpp
Values complex(const Call& call);
Values real(const Call& call);
Values imag(const Call& call);
Values conj(const Call& call);

// element_forms.cpp
Values cast(const Call& call, DataType type);
Values mask(const Call& call);
Values optional(const Call& call);
Values uniform(const Call& call);
Values dropout(const Call& call);

}  // namespace stiletto::epilogue::forms
