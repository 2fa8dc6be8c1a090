// Math::three_products. For a = p + qi and b = r + si,
//
//   a * b = (pr - qs) + ((p + q)(r + s) - pr - qs) i
//
// so an engine runs a batch of three real products, and then a pass without a product combines them and does the
// epilogue. That takes two plans, which is why it stands above the planners and not within Preparation.
#pragma once

#include <functional>

#include "prepare/preparation.h"

namespace stiletto::prepare {

// It must not count on B to be constant.
using Planner = std::function<Offers(const Contraction&)>;

// Narrower types would round p + q, and groups are a batch already. Preparation gives those four products.
bool takes_three_products(const Contraction& contraction);

Offers offers_of_three_products(const Contraction& contraction, const Site& site, const Planner& plan);

}  // namespace stiletto::prepare
