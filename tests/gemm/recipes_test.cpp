// Runs the recipes of docs/epilogues.md as they are printed there.
#include <gtest/gtest.h>

#include <sstream>
#include <string>
#include <vector>

#include "gemm/plan_kinds.h"
#include "gemm/trials.h"
#include "library/backend.h"
#include "profiler/input_flag.h"
#include "support/backends.h"

namespace stiletto {
namespace {

constexpr const char* page =
#include "epilogues_page.inc"
    ;

struct Recipe {
  std::string title, inputs, text;
  bool has_product = true, has_integers = false;
};

std::vector<Recipe> read_recipes() {
  std::vector<Recipe> recipes;
  std::istringstream lines(page);
  std::string title;
  bool in_section = false, in_block = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      in_block = in_section && line == "```python";
      if (in_block) recipes.push_back({title});
    } else if (in_block) {
      constexpr std::string_view opening = "# inputs:";
      if (line.starts_with(opening)) recipes.back().inputs = line.substr(opening.size());
      if (line == "# no product") recipes.back().has_product = false;
      if (line == "# operands: s8") recipes.back().has_integers = true;
      recipes.back().text += line + "\n";
    } else if (line.starts_with("## ")) {
      in_section = line == "## Recipes";
    } else if (line.starts_with("### ")) {
      title = line.substr(4);
    }
  }
  return recipes;
}

struct Setting {
  std::int64_t m, k;
  Operand a, b;
  std::size_t plan_limit;
};

// Few rows come with a K that is worth splitting.
const Setting settings[] = {{333, 256, bf16_rows, bf16_columns, 12},
                            {7, 1024, bf16_rows, bf16_columns, 6},
                            {150, 384, blockwise_a, blockwise_b, 6}};

// Whole numbers give exact sums, so the check is as tight as the epilogue's own rounding allows.
GemmCase case_of(const Recipe& recipe, const Setting& setting) {
  GemmCase gemm = {.problem = {.m = setting.m, .n = 512, .epilogue = recipe.text, .has_product = recipe.has_product}};
  GemmProblem& problem = gemm.problem;
  if (recipe.has_product) problem.k = setting.k;
  if (recipe.has_integers) {
    problem.a = {DataType::s8};
    problem.b = {DataType::s8, Layout::column_major};
  } else if (recipe.has_product) {
    problem.a = setting.a;
    problem.b = setting.b;
    gemm.alpha = 1.0 / 64;
  }
  std::istringstream flags(recipe.inputs);
  for (std::string flag; flags >> flag;) {
    const EpilogueInput& input = problem.inputs.emplace_back(profiler::parse_input_flag(flag, problem.m, problem.n));
    // Statistics and scales are positive, and chances lie below 1.
    if (input.type == DataType::f32 && input.shape != InputShape::table && !input.name.ends_with("seed"))
      gemm.distributions[input.name] = Distribution::uniform(0.25, 2);
  }
  problem.d = bf16_rows;
  return gemm;
}

TEST(RecipePage, HasRecipesThatAnH100CanRun) {
  const std::vector<Recipe> recipes = read_recipes();
  EXPECT_GE(recipes.size(), 7);
  for (const Recipe& recipe : recipes) {
    for (const Setting& setting : settings) {
      const Offers offers = offers_on(h100_properties(), lower(case_of(recipe, setting).problem), {});
      ASSERT_FALSE(offers.plans.empty()) << recipe.title;
      if (recipe.has_product) {
        EXPECT_TRUE(offers.plans.front()->describe().tensor_cores) << recipe.title;
      }
    }
  }
}

void expect_recipes_to_be_right(Backend backend) {
  Trials trials;
  for (const Recipe& recipe : read_recipes()) {
    SCOPED_TRACE(recipe.title);
    for (Setting setting : settings) {
      if (backend != Backend::cuda) setting.m = setting.m / 8 + 1;  // Enough to be ragged, and quicker to check.
      const GemmCase gemm = case_of(recipe, setting);
      trials.add(gemm, of_every_kind(Manifest(gemm.problem, {.backend = backend}).operations(), setting.plan_limit));
    }
  }
  trials.expect_right_and_repeatable();
}

class Recipes : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Recipes);

TEST_P(Recipes, AreRightAndRepeatable) { expect_recipes_to_be_right(GetParam()); }

TEST(RecipePage, RunsOnTheReference) { expect_recipes_to_be_right(Backend::reference); }

}  // namespace
}  // namespace stiletto
