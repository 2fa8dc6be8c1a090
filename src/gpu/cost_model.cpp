// A plan's time is that of its slowest resource, softened where two come close, plus what starting and ending cost.
// The constants are fitted to the times of 12,000 plans on an H100, for some 400 BF16 and blockwise FP8 problems, most
// of them layers of real models. They are in microseconds and bytes. An `area` of 1 is a tile of 128 x 256.
#include "gpu/cost_model.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

namespace stiletto::gpu {
namespace {

// One step of one block: the tensor cores, TMA, the wait for memory, and a consumer's own instructions.
constexpr double tensor_step = 0.528, power_penalty = 0.03;
constexpr double narrow_penalty = 0.036, shallow_penalty = 0.014;
constexpr double loaded_row = 0.000693, zero_row = 0.00169, memory_latency = 0.941;
constexpr double direct_step = 0.114, promoted_column = 0.00245, scaled_column = 0.00468;
// What of a tile's epilogue is not hidden.
constexpr double direct_epilogue = 0.012, promoted_epilogue = 0.593, lone_piece = 1.43, narrow_store = 0.6;
constexpr double drift_penalty = 0.0247, resident_tile = 1.56;
// The whole card.
constexpr double l2_bandwidth = 16.5e6, multicast_share = 0.994, memory_bandwidth = 3.86e6, write_share = 0.2;
constexpr double uneven_penalty = 0.178, tall_penalty = 0.222, sharpness = 2.73;
// Once for a plan.
constexpr double start = 2.05, cluster_start = 0.8, early_gain = 0.454, second_gemm = 2;
constexpr double serial_area = 5.8, slot_area = 0.0696, slot_slice = 0.1;
// Not part of the fit, but read off single measurements.
constexpr double epilogue_instruction = 0.14, lag_gain = 0.15, loaded_byte = 2.5, early_byte = 1, stored_byte = 1,
                 input_stage = 0.2, store_by_lanes = 5;
constexpr double crowding = 0.5, lone_ending = 0.6, slab_penalty = 0.025, unshared_penalty = 0.006;
constexpr double unshared_bandwidth = 4.5e6, l2_room = 30e6;
constexpr double repack_start = 2, repack_bandwidth = 1.4e6;

// The largest of the terms if it stands out, and more if others come close.
double soft_maximum(std::initializer_list<double> terms) {
  double sum = 0;
  for (const double term : terms) sum += std::pow(term, sharpness);
  return std::pow(sum, 1 / sharpness);
}

double real(std::int64_t count) { return static_cast<double>(count); }

class Model {
 public:
  Model(const Contraction& contraction, const HopperConfig& config, const HopperSchedule& schedule)
      : contraction_(contraction),
        config_(config),
        tiling_(config.tiling),
        schedule_(schedule),
        work_(schedule.work),
        area_(tiling_.rows() * tiling_.columns() / 32768.0),
        a_filled_(real(contraction.m) / real(round_up(contraction.m, tiling_.result_rows() * tiling_.cluster_m))),
        b_filled_(real(contraction.n) / real(round_up(contraction.n, tiling_.result_columns() * tiling_.cluster_n))) {}

  double microseconds() const {
    return start + soft_maximum({whole_tiles() + shared_tiles(), l2_traffic(), memory_traffic()}) + ending() +
           (tiling_.cluster_size() > 1 ? cluster_start : 0) +
           (starts_early()         ? -early_gain
            : tiling_.resident > 1 ? crowding
                                   : 0);
  }

 private:
  double blocks() const {
    if (work_.whole_patches == 0) return std::min(work_.shares.count(), schedule_.workers);
    return divide_up(work_.whole_patches, divide_up(work_.whole_patches, schedule_.workers)) * tiling_.cluster_size();
  }

  // Whether the blocks find room, and spread evenly, while those of a like kernel are still running.
  bool starts_early() const {
    return blocks() <= (tiling_.resident > 1 ? 0.79 : 0.5) * schedule_.workers * tiling_.cluster_size();
  }

  double loading(const HopperConfig::Operand& operand, std::int64_t rows) const {
    const double missing = real(operand.halves * (round_up(rows, operand.rows / operand.halves) - rows));
    if (!operand.has_edge_box()) return operand.rows * loaded_row + missing * zero_row;
    return real(std::min<std::int64_t>(rows, operand.rows)) * loaded_row;
  }

  // With so much of the card busy. The more of it multiplies, the lower its clock.
  double step(double busy) const {
    const double tensor = area_ * tensor_step *
                          (1 + power_penalty * busy * a_filled_ * b_filled_ +
                           narrow_penalty * 256 / tiling_.piece_columns + (config_.stages < 4 ? shallow_penalty : 0));
    const bool scales_columns = config_.b.scale_count > 0 && config_.b.scale_granule == 1;
    const double consumer = config_.promotes
                                ? tiling_.slabs * tiling_.columns() * (scales_columns ? scaled_column : promoted_column)
                                : direct_step;
    // Without multicast, neighbours share loads only while they keep in step, and narrow stores seem to break that.
    const bool is_alone = tiling_.cluster_size() == 1;
    const bool drifts =
        is_alone && !config_.promotes && config_.effort.has_column_major && work_.whole_patches > schedule_.workers;
    const double penalties = (tiling_.slabs > tiling_.teams ? slab_penalty : 0) +
                             (is_alone ? unshared_penalty * area_ : 0) + (drifts ? drift_penalty : 0);
    return std::max({std::max(tensor, consumer) * (1 + penalties),
                     loading(config_.a, contraction_.m) + loading(config_.b, contraction_.n),
                     memory_latency / config_.stages});
  }

  double bare_epilogue() const {
    const bool has_one_piece = tiling_.slabs * tiling_.pieces_across == 1;
    const bool has_short_lines = config_.effort.has_column_major || tiling_.piece_columns % 32 != 0;
    const double encoding = config_.promotes ? promoted_epilogue + (has_one_piece ? lone_piece : 0) : direct_epilogue;
    return area_ * (encoding + (has_short_lines ? narrow_store : 0)) + (tiling_.resident > 1 ? resident_tile : 0);
  }

  // Beyond that of a bare GEMM, which multiplies by alpha and stores.
  double longer_epilogue() const {
    const Effort& effort = config_.effort;
    const HopperConfig::Output& output = config_.output;
    const double computing = epilogue_instruction * std::max(effort.instructions - 1.5, 0.0);
    const double unheld = config_.promotes || tiling_.teams > 1 ? 0 : 1 - 1.0 * output.held_chunks / config_.chunks();
    return area_ * (computing - std::min(computing / 2, lag_gain * config_.lag) +
                    (output.early_chunks == config_.chunks() ? early_byte : loaded_byte) * effort.loaded_bytes +
                    (effort.stored_bytes > 2 || config_.plain ? unheld * stored_byte * effort.stored_bytes : 0) +
                    (effort.stores_by_lanes ? store_by_lanes : 0)) +
           input_stage * output.input_stages;
  }

  double whole_tiles() const {
    if (work_.whole_patches == 0) return 0;
    const double waves = divide_up(work_.whole_patches, schedule_.workers);
    const double multiplying = work_.k_steps * step(work_.whole_patches / waves / schedule_.workers);
    const double epilogue = bare_epilogue() + longer_epilogue();
    if (tiling_.teams == 1) return waves * (multiplying + epilogue);
    return waves * std::max(multiplying, multiplying / 2 + epilogue) + longer_epilogue() + lone_ending;
  }

  double shared_tiles() const {
    const double waves = divide_up(work_.shares.count(), schedule_.parts_at_once);
    if (waves == 0) return 0;
    const double multiplying =
        waves * work_.shares.length() * step(work_.shares.count() / waves / schedule_.parts_at_once);
    if (schedule_.split.mode != SplitK::stream) return multiplying;
    // Even shares are all at different places in K, so they share nothing in L2 unless the operands fit there whole.
    const double unshared = std::clamp(operand_bytes() / l2_room - 1, 0.0, 1.0);
    return std::max(multiplying, unshared * work_.shares.tiles() * bytes_for_tile() / unshared_bandwidth);
  }

  double bytes_for_tile() const {
    const double rows = tiling_.rows() * a_filled_ * (tiling_.cluster_n > 1 ? multicast_share : 1) +
                        tiling_.columns() * b_filled_ * (tiling_.cluster_m > 1 ? multicast_share : 1);
    return rows * work_.k_steps * step_bytes;
  }

  double operand_bytes() const {
    const Contraction& c = contraction_;
    return real(c.batch_count) * real(c.m * tiling_.a_halves + c.n * tiling_.b_halves) * real(c.k) *
           bits_of(config_.a.type) / 8;
  }

  double l2_traffic() const { return bytes_for_tile() * work_.order.count() * tiling_.cluster_size() / l2_bandwidth; }

  // Memory is slower for a grid that fills only some GPCs, and for more rows read at one time.
  double memory_traffic() const {
    const Contraction& c = contraction_;
    const double written =
        real(c.batch_count) * real(c.m) * real(c.n) * tiling_.a_halves * tiling_.b_halves * config_.effort.stored_bytes;
    const double idle = starts_early() ? 0 : 2 - 2 * blocks() / (schedule_.workers * tiling_.cluster_size());
    const double tall = (c.m > c.n ? tiling_.rows() : tiling_.columns()) / 128.0;
    return (operand_bytes() + write_share * written) / memory_bandwidth *
           (1 + uneven_penalty * idle + tall_penalty * tall);
  }

  double ending() const {
    if (schedule_.split.mode == SplitK::none) return 0;
    const int slices = schedule_.slices();
    const double adding = schedule_.uses_slots()
                              ? slot_area * area_ * (work_.shares.slot_count() + 1) + slot_slice * slices
                              : serial_area * area_;
    return adding + longer_epilogue() / slices + (work_.whole_patches > 0 ? second_gemm : 0);
  }

  const Contraction& contraction_;
  const HopperConfig& config_;
  const Tiling& tiling_;
  const HopperSchedule& schedule_;
  const HopperWork& work_;
  double area_, a_filled_, b_filled_;
};

}  // namespace

double predicted_microseconds(const Contraction& contraction, const HopperConfig& config,
                              const HopperSchedule& schedule) {
  return Model(contraction, config, schedule).microseconds();
}

double predicted_microseconds(const Repacking& repacking) {
  return repack_start * real(std::ssize(repacking.launches)) +
         static_cast<double>(repacking.copied_bytes) / repack_bandwidth;
}

}  // namespace stiletto::gpu
