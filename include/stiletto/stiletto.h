// All of Stiletto's public interface.
#pragma once

#include "stiletto/apply.h"
#include "stiletto/checkpoint.h"
#include "stiletto/compare.h"
#include "stiletto/convert.h"
#include "stiletto/epilogue.h"
#include "stiletto/error.h"
#include "stiletto/files.h"
#include "stiletto/fill.h"
#include "stiletto/gemm.h"
#include "stiletto/operation.h"
#include "stiletto/printing.h"
#include "stiletto/quantize.h"
#include "stiletto/scalar.h"
#include "stiletto/tensor.h"
#include "stiletto/warm_up.h"
