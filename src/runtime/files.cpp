#include "runtime/files.h"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

#include "runtime/fail.h"
#include "runtime/host.h"

namespace stiletto {
namespace {

namespace fs = std::filesystem;

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

std::error_code last_error() { return {errno, std::generic_category()}; }

std::error_code write_whole(const fs::path& path, const char* mode, std::string_view contents) {
  File file(std::fopen(path.c_str(), mode));
  if (!file) return last_error();
  if (!contents.empty() && std::fwrite(contents.data(), contents.size(), 1, file.get()) != 1) return last_error();
  // A full disk may show only now, when the buffer is flushed.
  return std::fclose(file.release()) == 0 ? std::error_code() : last_error();
}

// The file at the end need not exist.
fs::path follow_links(fs::path path) {
  constexpr int most_links = 40;  // As in Linux.
  std::error_code not_a_link;
  for (int links = 0; links < most_links; ++links) {
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

std::error_code replace(const fs::path& path, fs::file_status old_file, std::string_view contents) {
  // Writing past `ulimit -f` would end the process with a signal, and leave the draft behind.
  if (rlimit limit = {}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && contents.size() > limit.rlim_cur)
    return std::make_error_code(std::errc::file_too_large);
  const fs::path target = follow_links(path);
  // Process ids alone repeat among the machines and containers that share a folder.
  const fs::path draft = target.parent_path() / fmt::format(".draft-{}-{:08x}", getpid(), std::random_device()());
  std::error_code error = write_whole(draft, "wbxe", contents);
  std::error_code ignored;
  if (!error && fs::exists(old_file)) fs::permissions(draft, old_file.permissions(), ignored);
  if (!error) fs::rename(draft, target, error);
  if (error) fs::remove(draft, ignored);
  return error;
}

}  // namespace

fs::path user_folder(const char* xdg_variable, std::string_view under_home) {
  // XDG says to ignore a relative path.
  if (const auto root = environment_variable(xdg_variable); root && root->starts_with('/'))
    return fs::path(*root) / "stiletto";
  if (const auto home = environment_variable("HOME")) return fs::path(*home) / under_home / "stiletto";
  return {};
}

std::string read_file(const fs::path& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  std::string contents;
  std::array<char, 1 << 14> chunk;
  while (file && !std::feof(file.get()) && !std::ferror(file.get()))
    contents.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
  if (!file || std::ferror(file.get())) {
    const std::error_code error = last_error();
    fail(Status::io_failed, "cannot read '{}': {}", path.string(), error.message());
  }
  return contents;
}

void write_file_atomically(const fs::path& path, std::string_view contents) {
  std::error_code ignored;
  const fs::file_status old_file = fs::status(path, ignored);
  const bool in_place = fs::exists(old_file) && !fs::is_regular_file(old_file);
  const std::error_code error = in_place ? write_whole(path, "wbe", contents) : replace(path, old_file, contents);
  if (error) fail(Status::io_failed, "cannot write '{}': {}", path.string(), error.message());
}

}  // namespace stiletto
