// A folder that appears whole or not at all: it is built under a hidden name beside its place, and renamed.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/descriptor.h"

namespace stiletto::cli {

// While one lives, Ctrl-C and its kin make the next write throw. The draft is then removed, and the signal ends the
// process.
class DraftFolder {
 public:
  // Any number of threads may write to different parts of one.
  class File {
   public:
    File(const DraftFolder& folder, const std::filesystem::path& name);

    void write(std::size_t offset, std::string_view bytes) const;
    void finish() const;  // Returns when the disk has it.

   private:
    [[noreturn]] void complain(int reason) const;

    std::string final_path_;
    Descriptor file_;
  };

  // Throws unless the place is free, or an empty folder.
  explicit DraftFolder(const std::filesystem::path& place);
  ~DraftFolder();
  DraftFolder(const DraftFolder&) = delete;
  DraftFolder& operator=(const DraftFolder&) = delete;

  void add_file(const std::filesystem::path& name, std::string_view contents) const;
  void publish() const;

 private:
  std::filesystem::path place_, draft_;
};

}  // namespace stiletto::cli
