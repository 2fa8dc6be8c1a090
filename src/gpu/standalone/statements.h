#pragma once

#include <array>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace stiletto::gpu::standalone {

// The body of a generated function: nested scopes of constants, none of which is defined twice.
class Statements {
 public:
  // A scope starts with its addresses, which need no memory, and goes on with its loads. Neither may use what follows.
  enum class Position { addresses, loads, next };

  // The name of a constant with this value.
  std::string define(std::string_view type, const std::string& expression, Position position = Position::next);
  std::string new_name();
  void add(std::string_view statement);
  // For what a block may do with its addresses while the previous kernel is still running. Ignored inside a loop.
  void add_to_head_start(std::string_view statement);
  // Ends the function at once, for a block that has nothing to do. It comes before all other statements.
  void leave_unless(std::string_view condition);

  // Names for other keys than expressions, which are forgotten with the scope.
  const std::string* find(const std::string& key) const;
  void remember(const std::string& key, const std::string& name);

  // Whether a value of so many registers may still stand ahead of its use in this scope. If so, they are counted.
  bool take_early_registers(int count);

  void open_loop(std::string_view header);
  void close_loop();

  int count() const { return names_; }
  std::string text() const;

 private:
  struct Scope {
    std::array<std::string, 3> parts;  // One for each Position.
    std::unordered_map<std::string, std::string> names;
    int early_registers = 0;
  };

  std::string line(std::string_view statement) const;
  std::string& part(Position position) { return scopes_.back().parts[static_cast<int>(position)]; }

  std::vector<Scope> scopes_{1};
  std::string head_start_;
  int names_ = 0;
};

}  // namespace stiletto::gpu::standalone
