#pragma once

#include <string>

#include "numeric/conversion.cuh"
#include "stiletto/data_type.h"
#include "stiletto/rounding.h"

namespace stiletto {

// A conversion between two types, checked and with its defaults filled in.
struct ConversionPlan {
  DataType from, to;
  Conversion conversion;  // Of each part. A real element that becomes complex gets the imaginary code 0.
  ConversionValues values;
};

// Throws for a complex source with a real destination, and for bounds that are NaN or out of order.
ConversionPlan plan_conversion(DataType from, DataType to, const ConversionOptions& options = {});

// A constant expression of this value, for generated source.
std::string source_of(const Conversion& conversion);

}  // namespace stiletto
