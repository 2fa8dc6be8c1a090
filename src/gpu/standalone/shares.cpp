#include "gpu/standalone/shares.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace stiletto::gpu::standalone {

std::string all_of(std::initializer_list<std::string> conditions) {
  std::vector<std::string> given = conditions;
  std::erase(given, "");
  return fmt::format("{}", fmt::join(given, " && "));
}

bool Shares::is_single(const Grain& grain) const {
  return grain.columns == 1 || (layout_.reduces_segments && grain.block == layout_.segment);
}

// The widest sweep takes this number from the arguments, if it is one that follows the width closely.
std::string Shares::threads_text(std::int64_t width) const {
  const int threads = layout_.sweep(width).threads;
  const bool varies = layout_.segment == Block::whole && width == layout_.columns && layout_.sweep(width).packets > 1;
  return varies ? "arguments.sweep_threads" : std::to_string(threads);
}

Share Shares::own_packet(std::int64_t width, int number) {
  const Sweep sweep = layout_.sweep(width);
  const bool has_segments = layout_.segment != Block::whole;
  const auto define = [&](const std::string& text) {
    return statements_.define("Column", text, Statements::Position::addresses);
  };
  const std::string place = define(fmt::format("{}(team.lane() + {} * {}) * {}", sweep.loops ? "step + " : "", number,
                                               threads_text(width), packet_columns));
  Share share{{.base = has_segments ? define(fmt::format("team.segment * {} + {}", layout_.segment, place)) : place,
               .multiple = has_segments ? std::gcd(layout_.segment, packet_columns) : packet_columns,
               .is_own = true},
              {},
              number};
  for (int level = 0; level < std::ssize(share.first.spans); ++level) {
    const std::int64_t span = packet_columns << level;
    share.first.spans[level] = !has_segments || layout_.segment % span == 0 ? span : 0;
  }
  const std::string has_packets =
      sweep.threads < layout_.lanes ? fmt::format("team.lane() < {}", threads_text(width)) : "";
  const bool overshoots =
      has_segments && layout_.segment % (std::int64_t{sweep.threads} * sweep.packets * packet_columns) != 0;
  const auto count = std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(width, packet_columns)));
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t deciding = i / share.first.multiple * share.first.multiple;
    share.conditions.push_back(
        all_of({has_packets, overshoots ? fmt::format("{} + {} < {}", place, deciding, layout_.segment) : ""}));
  }
  return share;
}

std::vector<Share> Shares::of(const Grain& grain) {
  if (is_single(grain)) {
    if (grain.columns == 1) return {{{}, {"team.lane() == 0 && team.segment == 0"}}};
    return {{segment_column(), {"team.lane() == 0"}}};
  }
  std::vector<Share> shares;
  for (int number = 0; number < layout_.sweep(grain.columns).packets; ++number) {
    Share share = own_packet(grain.columns, number);
    if (grain.block > 1)
      share = {block_holding(share.first, grain.block, statements_),
               {all_of({share.conditions.front(), fmt::format("{} % {} == 0", share.first.base, grain.block)})},
               number};
    shares.push_back(std::move(share));
  }
  return shares;
}

std::string Shares::loop_header(std::int64_t width) const {
  return fmt::format("Column step = 0; step < {}; step += {} * {}",
                     layout_.segment == Block::whole ? tensors_.width(width) : std::to_string(layout_.segment),
                     threads_text(width), layout_.sweep(width).packets * packet_columns);
}

}  // namespace stiletto::gpu::standalone
