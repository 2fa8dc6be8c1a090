#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace stiletto::gpu::standalone {

// The body of a generated function: nested scopes of constants, none of which is defined twice.
class Statements {
 public:
  // What is early stands at the top of its scope, and may use only what is early or outside.
  enum class Position { early, next };

  // The name of a constant with this value.
  std::string define(std::string_view type, const std::string& expression, Position position = Position::next);
  std::string new_name();
  void add(std::string_view statement);

  // Names for other keys than expressions, which are forgotten with the scope.
  const std::string* find(const std::string& key) const;
  void remember(const std::string& key, const std::string& name);

  // Whether a load of so many registers may still be early in this scope. If so, they are counted.
  bool take_early_registers(int count);

  void open_loop(std::string_view header);
  void close_loop();

  int count() const { return names_; }
  std::string text() const { return scopes_.front().early + scopes_.front().rest; }

 private:
  struct Scope {
    std::string early, rest;
    std::unordered_map<std::string, std::string> names;
    int early_registers = 0;
  };

  std::string line(std::string_view statement) const;

  std::vector<Scope> scopes_{1};
  int names_ = 0;
};

}  // namespace stiletto::gpu::standalone
