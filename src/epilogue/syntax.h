// The form of an epilogue's text, before any name has a meaning. Precedence is Python's:
//
//   program    = { statement (";" | line break) } ["return"] list
//   statement  = list "=" list
//   list       = comparison { "," comparison } [","]
//   comparison = sum { ("<" | "<=" | ">" | ">=" | "==" | "!=") sum }
//   sum        = product { ("+" | "-") product }
//   product    = signed { ("*" | "/") signed }
//   signed     = ("+" | "-") signed | primary ["**" signed]
//   primary    = atom { "[" item { "," item } "]" }
//   item       = comparison | [comparison] ":" [comparison]
//   atom       = number ["j"] | string | name | name "(" [argument { "," argument } [","]] ")" | "(" list ")"
//   argument   = [name "="] comparison
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace stiletto::epilogue {

// A run of operators of one precedence is a single expression, so a tree is only as deep as its text is nested.
// The operands of a subscript are what stands before the bracket, and then the items; those of a slice are its two
// bounds, with None for one that is left out. Every other string is a part of the text, and so also a position in it.
struct Expression {
  enum class Kind {
    number,
    imaginary,
    string,
    name,
    negation,
    power,
    arithmetic,
    comparison,
    call,
    tuple,
    subscript,
    slice
  };

  Kind kind;
  std::string_view start;  // Its first token: for a name or a call, that name.
  double value = 0;
  std::vector<Expression> operands = {};
  std::vector<std::string_view> operators = {};  // Between the operands of a run.
  std::string_view keyword = {};                 // Set for an argument that is passed by name.
};

// The elements of a tuple; any other expression is its own only element.
std::span<const Expression> elements_of(const Expression& expression);

bool is_none(const Expression& expression);

struct Assignment {
  Expression target;  // A name, or a tuple of names.
  Expression value;
};

struct Program {
  std::vector<Assignment> assignments;
  Expression result;
};

// Blank text reads as "acc".
Program parse_syntax(std::string_view text);

}  // namespace stiletto::epilogue
