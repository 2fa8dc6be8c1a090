#pragma once

#include <optional>
#include <span>
#include <string>

namespace stiletto {

// A library opened at run time, and never closed.
class SharedLibrary {
 public:
  // Prefers a copy of any of `names` that the process has already loaded; then tries them in order on the loader's
  // path and in the usual folders of a CUDA toolkit.
  static std::optional<SharedLibrary> open(std::span<const std::string> names);

  // Throws Status::unavailable if the library lacks the symbol.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(address_of(symbol));
  }

  // Where the loader found it.
  std::string path() const;

 private:
  void* address_of(const char* symbol) const;

  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace stiletto
