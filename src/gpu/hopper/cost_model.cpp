// A kernel's time is that of its slowest resource, softened where two come close, plus what starting and ending cost.
// The constants are fitted to 13,000 timed plans for 600 BF16 and blockwise FP8 problems on an H100, most of them
// layers of real models, so that the first choice loses least against the fastest. They are in microseconds and bytes,
// and a penalty is a share of what it applies to. An `area` of 1 is a tile of 128 x 256.
#include "gpu/hopper/cost_model.h"

#include <algorithm>
#include <cmath>

#include "numeric/types.h"

namespace stiletto::gpu {
namespace {

// One step of one block: the tensor cores; a consumer's own instructions; TMA and the wait for memory.
constexpr double tensor_step = 0.491, promoted_tensor_step = 0.507, power_penalty = 0.165, narrow_penalty = 0.0585;
constexpr double slab_penalty = 0.014, scaled_penalty = 0.5, resident_penalty = 0.171;
constexpr double direct_step = 0.119, promoted_step = 0.0759;
constexpr double promoted_column = 0.00203, lone_column = 0.00162, scaled_column = 0.00324;
constexpr double loaded_row = 0.000736, phantom_row = 0.00203, zero_row = 0.0002, ragged_step = 0.0808;
constexpr double memory_latency = 1.14, jam_penalty = 0.227;
// What of a tile's epilogue is not hidden: of a bare one, and of a longer one.
constexpr double tile_start = 0.167, scaled_start = 0.488, direct_epilogue = 0.924, promoted_epilogue = 1.03;
constexpr double lone_piece = 0.576, narrow_store = 1.12, free_instructions = 8;
constexpr double direct_instruction = 0.319, promoted_instruction = 0.187, team_instruction = 0.227;
constexpr double loaded_byte = 0.941, team_byte = 3.33, stored_byte = 1.63, input_stage = 0.54, ring_stall = 1.76;
constexpr double plain_stop = 1.32, unheld_results = 1.34, team_share = 0.545, unshared_epilogue = 0.165;
// The whole card.
constexpr double l2_bandwidth = 14.6e6, split_l2_bandwidth = 10.6e6, l2_drift = 0.0979, broadcast_share = 0.861;
constexpr double memory_bandwidth = 3.17e6, write_share = 0.551, unshared_bandwidth = 4.49e6, l2_room = 24.6e6;
constexpr double idle_penalty = 0.23, tall_penalty = 0.0261, early_tall_penalty = 0.105, crowded_penalty = 0.0666;
constexpr double reread_penalty = 0.0256, split_reread_penalty = 0.155, split_reader_penalty = 0.0538;
// Once for a kernel.
constexpr double start = 1.48, promoted_start = 0.203, tile_row = 0.00128, cluster_start = 0.153, early_gain = 0.297;
constexpr double last_store = 1.95, last_column_store = 0.155, team_ending = 0.442, second_gemm = 2.2;
constexpr double serial_area = 4.69, serial_slice = 0.129, hidden_adding = 0.679;
constexpr double slots_start = 0.661, slot_area = 0.074, slot_slice = 0.0803;
// Not part of the fit, but read off single measurements.
constexpr double store_by_lanes = 5, windowed_stream_penalty = 0.15, gathering_penalty = 0.2;
// Groups of uneven sizes let the blocks drift apart, so that they share less in L2 and wait for their clusters.
// Their ragged ends suit tall tiles as little as they do clusters.
constexpr double drift_penalty = 0.3, grouped_cluster_penalty = 0.05, grouped_swap_penalty = 0.04;
// Where wgmma is fed from registers, from 650 more plans. A warp's work is the time that it takes of its scheduler.
constexpr double promoted_fed_share = 0.85, folded_share = 1.02, sparse_share = 0.629, tall_fed_penalty = 0.034;
constexpr double integer_instruction = 0.0087, float_instruction = 0.015, byte_instruction = 0.0205;
constexpr double sparse_instruction = 0.0144, fed_stage = 0.0294, promoted_sum = 0.00075, scaled_sum = 0.0011;
constexpr double issued_tensor = 0.471, few_warps_penalty = 1.19, lone_warp = 0.642, lone_wait = 0.453;
constexpr double lone_stage = 0.121, fed_resident_penalty = 0.0475, fed_jam_penalty = 0.321, fed_memory_penalty = 0.03;
constexpr double fed_start = 0.395, fed_first_step = 0.302, fed_resident_gain = 0.21, fed_slots = 0.188;

double square(double x) { return x * x; }

// The largest of the terms if it stands out, and more if others come close: their 4-norm, and their 16-norm.
double soft_maximum(auto... terms) { return std::sqrt(std::sqrt((square(square(terms)) + ...))); }
double sharp_maximum(auto... terms) { return std::sqrt(std::sqrt(soft_maximum(square(square(terms))...))); }

double real(std::int64_t count) { return static_cast<double>(count); }
double only_if(bool condition, double cost) { return condition ? cost : 0; }

// Windows overlap, and memory delivers each of an image's elements once.
double distinct_share(const Source& source) {
  if (!source.windows) return 1;
  double share = 1;
  for (const Windows::Axis& axis : source.windows->axes)
    share *= std::min(1.0, real(axis.extent) / real(axis.positions * axis.taps));
  return share * std::min(1.0, real(std::max<std::int64_t>(source.windows->axes[2].stride, 1)) /
                                   real(source.windows->channels));
}

// How the tiles cover the rows of one operand.
struct Cover {
  Cover(std::int64_t extent, int tile, int cluster, const HopperConfig::Operand& operand)
      : tiles(std::ceil(real(extent) / tile)) {
    const double padded = std::ceil(tiles / cluster) * cluster;
    const double edge = (real(extent) - (tiles - 1) * tile) * operand.halves;
    filled = real(extent) / (padded * tile);
    loaded = tiles == 1 ? edge : operand.rows;
    zeros = only_if(!operand.has_edge_box(), operand.rows - edge);
    phantoms = only_if(padded > tiles, edge);
  }

  double tiles, filled;
  double loaded;           // Rows, for a step of most tiles.
  double zeros, phantoms;  // Rows that TMA makes up, slowly: in the last tile, and in one that only fills a cluster.
};

class Model {
 public:
  Model(const Contraction& contraction, const HopperConfig& config, const HopperSchedule& schedule)
      : contraction_(contraction),
        config_(config),
        tiling_(config.tiling),
        schedule_(schedule),
        work_(schedule.work),
        a_(contraction.m, tiling_.result_rows(), tiling_.cluster_m, config.a),
        b_(contraction.n, tiling_.result_columns(), tiling_.cluster_n, config.b),
        area_(tiling_.rows() * tiling_.columns() / 32768.0),
        sms_(schedule.workers * tiling_.cluster_size()),
        waves_(std::ceil(real(work_.whole_patches) / schedule.workers)),
        blocks_(waves_ == 0 ? std::min(work_.shares.count(), schedule.workers)
                            : std::ceil(work_.whole_patches / waves_) * tiling_.cluster_size()) {}

  double microseconds() const {
    return starting() + fed_ends() + whole_tiles() * (1 + unevenness() + gathering()) + shared_tiles();
  }

 private:
  bool is_clustered() const { return tiling_.cluster_size() > 1; }
  bool is_resident() const { return tiling_.resident > 1; }
  bool scales_columns() const { return config_.b.scale_count > 0 && config_.b.scale_granule == 1; }

  // Whether the blocks find room, and spread evenly, while those of a like kernel are still running.
  bool starts_early() const {
    return blocks_ <= (is_resident() ? 0.79 * sms_ : 0.5 * (waves_ > 0 ? sms_ : schedule_.parts_at_once));
  }

  double starting() const {
    return start + only_if(config_.promotes(), promoted_start) + tile_row * tiling_.rows() +
           only_if(is_clustered(), cluster_start) - only_if(starts_early(), early_gain);
  }

  double gathering() const { return only_if(config_.gathering_warps() > 0, gathering_penalty * std::min(area_, 1.0)); }

  double unevenness() const {
    if (!contraction_.groups || !contraction_.groups->divides_rows()) return 0;
    const double rows = real(schedule_.swapped ? contraction_.n : contraction_.m),
                 loads = (tiling_.rows() + tiling_.columns()) / area_ / 384;
    return only_if(is_clustered(), grouped_cluster_penalty) + only_if(schedule_.swapped, grouped_swap_penalty * area_) +
           only_if(tiling_.slabs > 1 && !config_.is_fed(), grouped_cluster_penalty) +
           only_if(!config_.is_fed(),
                   drift_penalty * std::clamp(loads - 1, 0.0, 1.0) * std::clamp((rows - 16) / 64, 0.0, 1.0));
  }

  // The more of the card multiplies, the lower its clock.
  double tensor_cores(double blocks) const {
    return area_ * (config_.promotes() ? promoted_tensor_step : tensor_step) *
           (1 + power_penalty * blocks / sms_ * a_.filled * b_.filled + narrow_penalty * 256 / tiling_.piece_columns +
            only_if(tiling_.slabs > tiling_.teams, slab_penalty) + only_if(scales_columns(), scaled_penalty));
  }

  // The consumers of a block share each scheduler, and one by itself cannot keep that busy, or the tensor cores.
  double fed_step(double blocks) const {
    const Reading& reading = config_.reading;
    const bool is_sparse = reading.feed == Feed::positions;
    const double depth = config_.step_depth(), instructions = tiling_.slabs * depth / config_.instruction_depth();
    const double instruction = is_sparse                              ? sparse_instruction
                               : bits_of(reading.values) == 8         ? byte_instruction
                               : format_of(config_.a.type).is_float() ? float_instruction
                                                                      : integer_instruction;
    const double promoted_sums = reading.run > 0 ? depth / reading.run * tiling_.slabs * tiling_.columns() / 2 : 0;
    const double issued =
        fed_stage + instructions * instruction + promoted_sums * (scales_columns() ? scaled_sum : promoted_sum);
    const double share = is_sparse ? sparse_share : reading.run > 0 ? promoted_fed_share : folded_share;
    const double tensor =
        tiling_.boxes * tensor_cores(blocks) * share * (1 + only_if(tiling_.slabs > 1, tall_fed_penalty));
    const double alone = lone_warp * issued + lone_stage + lone_wait * tensor / tiling_.consumers;
    double lines = a_.loaded + tiling_.boxes * b_.loaded;
    for (const HopperConfig::Sidecar& sidecar : config_.sidecars) lines += sidecar.lines;
    return sharp_maximum(tensor,
                         tiling_.consumers * issued * (1 + few_warps_penalty / (tiling_.consumers * tiling_.shifts)) +
                             issued_tensor * tensor,
                         alone / tiling_.shifts, loaded_row * lines,
                         memory_latency / (config_.stages - tiling_.shifts)) *
           (1 + only_if(is_resident(), fed_resident_penalty + only_if(schedule_.split.slices > 2 && blocks > 0.7 * sms_,
                                                                      fed_jam_penalty)));
  }

  // Decoding cannot begin before a whole stage has come, and ends later than the loads do.
  double fed_ends() const {
    if (!config_.is_fed()) return 0;
    return fed_start + fed_first_step * tiling_.shifts * fed_step(blocks_) - only_if(is_resident(), fed_resident_gain) +
           only_if(schedule_.uses_slots(), fed_slots);
  }

  double step(double blocks) const {
    if (config_.is_fed()) return fed_step(blocks);
    const double column = scales_columns() ? scaled_column : config_.warps() == 4 ? lone_column : promoted_column;
    const double consumer =
        config_.promotes() ? promoted_step + column * tiling_.slabs * tiling_.columns() : direct_step;
    const double loading = loaded_row * (a_.loaded + b_.loaded) + phantom_row * (a_.phantoms + b_.phantoms);
    const double edge = (zero_row * b_.zeros + only_if(tiling_.cluster_m > 1 && b_.zeros > 0, ragged_step)) / b_.tiles;
    return sharp_maximum(tensor_cores(blocks), consumer, loading, memory_latency / config_.stages) *
               (1 + only_if(is_resident(), resident_penalty)) +
           edge;
  }

  double short_lines() const {
    return only_if(config_.effort.has_column_major || tiling_.piece_columns % 32 != 0, area_ * narrow_store);
  }

  double bare_epilogue() const {
    const bool has_one_piece = tiling_.slabs * tiling_.pieces_across == 1;
    const double encoding =
        config_.promotes() ? promoted_epilogue + only_if(has_one_piece, lone_piece) : direct_epilogue;
    return tile_start + only_if(scales_columns(), scaled_start) + area_ * encoding + short_lines();
  }

  // Beyond that of a bare GEMM, which multiplies by alpha and stores.
  double longer_epilogue() const {
    const Effort& effort = config_.effort;
    const bool has_teams = tiling_.teams > 1;
    const double instruction = has_teams            ? team_instruction
                               : config_.promotes() ? promoted_instruction
                                                    : direct_instruction;
    // Results that wait in registers are stored during the next tile's steps.
    const double unheld = only_if(!config_.promotes(), 1 - 1.0 * config_.output.held_chunks / config_.chunks());
    const double computing = instruction * std::max(effort.instructions - free_instructions, 0.0) +
                             only_if(config_.plain, plain_stop) +
                             only_if(config_.compact && !has_teams, unheld_results * unheld);
    const double moving = (has_teams ? team_byte : loaded_byte) * effort.loaded_bytes +
                          stored_byte * std::max(effort.stored_bytes - 2, 0.0) +
                          only_if(effort.stores_by_lanes, store_by_lanes);
    // Inputs that need the whole ring leave no room to load the next tile's first step.
    const int inputs = config_.output.input_stages;
    const double ring = input_stage * inputs + only_if(inputs >= config_.stages, ring_stall);
    return (area_ * (computing + moving) + ring) * (1 + only_if(!is_clustered(), unshared_epilogue));
  }

  double whole_tiles() const {
    if (waves_ == 0) return 0;
    const double multiplying = work_.k_steps * step(blocks_), bare = bare_epilogue(), longer = longer_epilogue();
    // One team's epilogue runs beside the other's multiplies, and slows them.
    const double computing = tiling_.teams == 1 ? waves_ * multiplying + (waves_ - 1) * (bare + longer)
                                                : waves_ * std::max(multiplying + team_share * (longer + short_lines()),
                                                                    multiplying / 2 + bare + longer) +
                                                      team_ending;
    return with_traffic(computing, work_.whole_patches, blocks_, false) + longer +
           area_ * (last_store + only_if(config_.effort.has_column_major, last_column_store));
  }

  double shared_tiles() const {
    const Shares& shares = work_.shares;
    if (shares.count() == 0) return 0;
    const double waves = std::ceil(real(shares.count()) / schedule_.parts_at_once), blocks = shares.count() / waves;
    // Larger clusters cannot cover the card evenly, so resident blocks then come to share an SM.
    const double jam = only_if(is_resident() && blocks > 0.85 * sms_, std::clamp(schedule_.split.slices - 2, 0, 2));
    double computing = waves * shares.length() * step(blocks) * (1 + jam_penalty * jam);
    if (schedule_.split.mode == SplitK::stream) {
      // Even shares are all at different places in K, so they share nothing in L2 unless the operands fit there whole.
      const double unshared = std::clamp(operand_bytes() / l2_room - 1, 0.0, 1.0);
      computing = std::max(computing, unshared * shares.tiles() * bytes_for_tile() / unshared_bandwidth) *
                  (1 + only_if(windows_of(contraction_) != nullptr, windowed_stream_penalty));
    }
    return with_traffic(computing, shares.tiles(), blocks, true) + adding_slices() + only_if(waves_ > 0, second_gemm);
  }

  double adding_slices() const {
    const double slices = std::ceil(real(work_.k_steps) / work_.shares.length()), epilogue = longer_epilogue() / slices;
    if (schedule_.uses_slots())
      return slots_start + slot_area * area_ * (work_.shares.slot_count() + 1) + slot_slice * slices + epilogue;
    // Resident blocks add while the next kernel loads.
    return serial_area * area_ + serial_slice * slices - only_if(is_resident(), hidden_adding) + epilogue;
  }

  // Rows that all blocks read cost L2 less.
  double bytes_for_tile() const {
    const auto share = [](const Cover& cover) { return cover.filled * (cover.tiles == 1 ? broadcast_share : 1); };
    return (config_.a.bytes() * share(a_) + config_.b.bytes() * share(b_)) * work_.k_steps;
  }

  double operand_bytes() const {
    const Contraction& c = contraction_;
    const double of_a = real(c.m) / tiling_.result_rows() * (config_.a.bytes() + config_.sidecar_bytes());
    const double of_b = real(c.n) / tiling_.result_columns() * config_.b.bytes();
    return real(c.batch_count) * (of_a * distinct_share(c.a) + of_b * distinct_share(c.b)) * real(c.k) /
           config_.step_depth();
  }

  // Memory is slower for a grid that fills only some GPCs, for more rows read at one time, and where several blocks
  // wait for the same rows of the larger operand.
  double memory_penalty(double blocks, bool is_split) const {
    const bool a_is_larger = contraction_.m > contraction_.n;
    const double tall = (a_is_larger ? tiling_.rows() : tiling_.columns()) / 128.0;
    const double others = (a_is_larger ? b_ : a_).tiles - 1, reread = others / (others + 1);
    const double waiting =
        is_split ? split_reread_penalty * reread + split_reader_penalty * others : reread_penalty * reread;
    return (starts_early() ? early_tall_penalty * tall : tall_penalty * tall + idle_penalty * (1 - blocks / sms_)) +
           waiting + only_if(is_resident(), crowded_penalty) + only_if(config_.is_fed(), fed_memory_penalty);
  }

  // Of one kernel, in which so many blocks work on so many of the patches. Without multicast, neighbours share their
  // loads only while they keep in step.
  double with_traffic(double computing, double patches, double blocks, bool is_split) const {
    const Contraction& c = contraction_;
    const double l2 = bytes_for_tile() * patches * tiling_.cluster_size() /
                      (is_split ? split_l2_bandwidth : l2_bandwidth) *
                      (1 + only_if(waves_ > 1 && !is_clustered(), l2_drift));
    const double written =
        real(c.batch_count) * real(c.m) * real(c.n) * tiling_.a_halves * tiling_.b_halves * config_.effort.stored_bytes;
    const double bytes = (operand_bytes() + write_share * written) * patches / work_.order.count();
    return soft_maximum(computing, l2, bytes / memory_bandwidth * (1 + memory_penalty(blocks, is_split)));
  }

  const Contraction& contraction_;
  const HopperConfig& config_;
  const Tiling& tiling_;
  const HopperSchedule& schedule_;
  const HopperWork& work_;
  Cover a_, b_;
  double area_, sms_;
  double waves_, blocks_;  // Of whole tiles; and of the first kernel, as if its waves were even.
};

}  // namespace

double predicted_microseconds(const Contraction& contraction, const HopperConfig& config,
                              const HopperSchedule& schedule) {
  return Model(contraction, config, schedule).microseconds();
}

}  // namespace stiletto::gpu
