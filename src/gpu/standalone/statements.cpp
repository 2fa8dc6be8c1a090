#include "gpu/standalone/statements.h"

#include <fmt/core.h>

namespace stiletto::gpu::standalone {
namespace {

// Half of what a thread of the largest block has.
constexpr int max_early_registers = 64;

}  // namespace

std::string Statements::define(std::string_view type, const std::string& expression, Position position) {
  if (const std::string* known = find(expression)) return *known;
  std::string name = new_name();
  part(position) += line(fmt::format("const {} {} = {};", type, name, expression));
  remember(expression, name);
  return name;
}

std::string Statements::new_name() { return fmt::format("v{}", names_++); }

void Statements::add(std::string_view statement) { part(Position::next) += line(statement); }

void Statements::add_to_head_start(std::string_view statement) {
  if (scopes_.size() == 1) head_start_ += "  " + line(statement);
}

void Statements::leave_unless(std::string_view condition) {
  part(Position::addresses) += line(fmt::format("if (!{}) return wait_for_previous_kernel();", condition));
}

const std::string* Statements::find(const std::string& key) const {
  for (const Scope& scope : scopes_)
    if (const auto entry = scope.names.find(key); entry != scope.names.end()) return &entry->second;
  return nullptr;
}

void Statements::remember(const std::string& key, const std::string& name) { scopes_.back().names[key] = name; }

bool Statements::take_early_registers(int count) {
  int& taken = scopes_.back().early_registers;
  if (taken + count > max_early_registers) return false;
  taken += count;
  return true;
}

void Statements::open_loop(std::string_view header) {
  add("#pragma unroll 1");
  add(fmt::format("for ({}) {{", header));
  scopes_.emplace_back();
}

void Statements::close_loop() {
  const std::string body = text();
  scopes_.pop_back();
  part(Position::next) += body;
  add("}");
}

std::string Statements::text() const {
  const auto& [addresses, loads, rest] = scopes_.back().parts;
  if (scopes_.size() > 1) return addresses + loads + rest;
  return addresses + line("if (blockIdx.x < arguments.early_blocks) {") + head_start_ + line("}") +
         line("wait_for_previous_kernel();") + loads + rest;
}

std::string Statements::line(std::string_view statement) const {
  return fmt::format("{:{}}{}\n", "", 2 + (2 * scopes_.size()), statement);
}

}  // namespace stiletto::gpu::standalone
