#include "profiler/output_file.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "runtime/fail.h"

namespace stiletto::profiler {

OutputFile::OutputFile(std::string path, Opening opening)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), opening == Opening::append ? "a" : "w")) {
  if (!file_)
    fail(Status::invalid_argument, "cannot write to '{}': {}; choose another path", path_,
         std::generic_category().message(errno));
  can_seek_ = std::fseek(file_.get(), 0, SEEK_CUR) == 0;
}

void OutputFile::check(const std::string& path) {
  std::error_code error;
  const std::filesystem::file_type type = std::filesystem::status(path, error).type();
  // A pipe's reader would take the closing of a trial for the end of the report.
  if (type == std::filesystem::file_type::fifo && access(path.c_str(), W_OK) == 0) return;
  const OutputFile trial(path, Opening::append);
  if (type == std::filesystem::file_type::not_found)
    std::filesystem::remove(std::filesystem::canonical(path, error), error);
}

void OutputFile::write(std::string_view text, std::string_view ending) {
  if (!can_seek_) ending = {};
  const std::string whole = std::string(text).append(ending);
  if (std::fwrite(whole.data(), 1, whole.size(), file_.get()) != whole.size() || std::fflush(file_.get()) != 0 ||
      (!ending.empty() && std::fseek(file_.get(), -static_cast<long>(ending.size()), SEEK_CUR) != 0))
    fail(Status::io_failed, "writing to '{}' failed: {}", path_, std::generic_category().message(errno));
}

}  // namespace stiletto::profiler
