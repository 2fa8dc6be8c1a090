// A plan's time is that of its slowest resource, softened where two come close, plus what starting and ending cost.
// The constants are fitted to the times of 7,500 plans on an H100, for 231 BF16 and blockwise FP8 problems, most of
// them layers of real models. They are in microseconds and bytes. An `area` of 1 is a tile of 128 x 256.
#include "gpu/cost_model.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

namespace stiletto::gpu {
namespace {

// One step of one block: the tensor cores, TMA, the wait for memory, and a consumer's own instructions.
constexpr double tensor_step = 0.493, power_penalty = 0.0622, promotion_penalty = 1.08, narrow_penalty = 0.0268;
constexpr double loaded_row = 0.000747, zero_row = 0.00117, memory_latency = 1.07;
constexpr double direct_step = 0.0825, promoted_column = 0.00192, scaled_column = 0.00361;
// What of a tile's epilogue is not hidden.
constexpr double direct_epilogue = 0.0833, promoted_epilogue = 0.947, lone_piece = 0.279, narrow_store = 0.638;
constexpr double resident_tile = 1.38;
// The whole card.
constexpr double l2_bandwidth = 13.2e6, multicast_share = 0.921, memory_bandwidth = 3.05e6, write_share = 0.816;
constexpr double sharpness = 3.2, unhidden_share = 0.0671;
// Once for a plan.
constexpr double start = 1.7, cluster_start = 1.13, resident_gain = 0.987, second_gemm = 2.22;
constexpr double serial_start = 0.2, serial_area = 5.87, serial_slice = 0.241;
constexpr double slot_area = 0.0905, slot_slice = 0.0553;
// Not part of the fit, but read off single measurements.
constexpr double epilogue_node = 0.28, full_input = 4.5, store_by_lanes = 5;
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
        a_filled_(real(contraction.m) / real(round_up(contraction.m, tiling_.rows() * tiling_.cluster_m))),
        b_filled_(real(contraction.n) / real(round_up(contraction.n, tiling_.columns() * tiling_.cluster_n))) {}

  double microseconds() const {
    const double blocks = whole_tiles() + shared_tiles();
    return start + soft_maximum({blocks, l2_traffic(), memory_traffic()}) + unhidden_share * blocks + ending() +
           (tiling_.cluster_size() > 1 ? cluster_start : 0) - (tiling_.resident > 1 ? resident_gain : 0);
  }

 private:
  double loading(const HopperConfig::Operand& operand, std::int64_t rows) const {
    const double missing = real(round_up(rows, operand.rows) - rows);
    if (!operand.has_edge_box()) return operand.rows * loaded_row + missing * zero_row;
    return real(std::min<std::int64_t>(rows, operand.rows)) * loaded_row;
  }

  // With so much of the card busy. The more of it multiplies, the lower its clock.
  double step(double busy) const {
    const double tensor = area_ * tensor_step * (1 + power_penalty * busy * a_filled_ * b_filled_) *
                          (config_.promotes ? promotion_penalty : 1) *
                          (1 + narrow_penalty * 256 / tiling_.piece_columns);
    const bool scales_columns = config_.b.scale_count > 0 && config_.b.scale_granule == 1;
    const double consumer = config_.promotes
                                ? tiling_.slabs * tiling_.columns() * (scales_columns ? scaled_column : promoted_column)
                                : direct_step;
    return std::max({tensor, loading(config_.a, contraction_.m) + loading(config_.b, contraction_.n), consumer,
                     memory_latency / config_.stages});
  }

  double bare_epilogue() const {
    const bool has_one_piece = tiling_.slabs * tiling_.pieces_across == 1;
    const bool has_short_lines = !config_.output.row_major || tiling_.piece_columns % 32 != 0;
    const double encoding = config_.promotes ? promoted_epilogue + (has_one_piece ? lone_piece : 0) : direct_epilogue;
    return area_ * (encoding + (has_short_lines ? narrow_store : 0)) + (tiling_.resident > 1 ? resident_tile : 0);
  }

  // Beyond that of a bare GEMM, whose graph has three nodes.
  double longer_epilogue() const {
    const epilogue::Graph& graph = contraction_.epilogue;
    const auto full_inputs = std::ranges::count(graph.inputs, InputShape::full, &EpilogueInput::shape);
    return area_ * (epilogue_node * real(std::max<std::int64_t>(std::ssize(graph.nodes) - 3, 0)) +
                    full_input * real(full_inputs) + (config_.output.by_tma ? 0 : store_by_lanes));
  }

  double whole_tiles() const {
    if (work_.whole_patches == 0) return 0;
    const double waves = divide_up(work_.whole_patches, schedule_.workers);
    const double multiplying = work_.k_steps * step(work_.whole_patches / waves / schedule_.workers);
    const double epilogue = bare_epilogue() + longer_epilogue();
    if (tiling_.teams == 1) return waves * (multiplying + epilogue);
    return waves * std::max(multiplying, multiplying / 2 + epilogue) + longer_epilogue();
  }

  double shared_tiles() const {
    const double waves = divide_up(work_.shares.count(), schedule_.parts_at_once);
    if (waves == 0) return 0;
    return waves * work_.shares.length() * step(work_.shares.count() / waves / schedule_.parts_at_once);
  }

  double l2_traffic() const {
    const double tiles = 1.0 * work_.order.count() * tiling_.cluster_size();
    const double rows = tiling_.rows() * a_filled_ * (tiling_.cluster_n > 1 ? multicast_share : 1) +
                        tiling_.columns() * b_filled_ * (tiling_.cluster_m > 1 ? multicast_share : 1);
    return tiles * work_.k_steps * rows * 128 / l2_bandwidth;
  }

  double memory_traffic() const {
    const Contraction& c = contraction_;
    const double read = real(c.m + c.n) * real(c.k) * bits_of(config_.a.type) / 8;
    const double written = real(c.m) * real(c.n) * bits_of(config_.output.type) / 8;
    return real(c.batch_count) * (read + write_share * written) / memory_bandwidth;
  }

  double ending() const {
    if (schedule_.split.mode == SplitK::none) return 0;
    const int slices = schedule_.slices();
    const double adding = schedule_.uses_slots()
                              ? slot_area * area_ * (work_.shares.slot_count() + 1) + slot_slice * slices
                              : serial_start + serial_area * area_ + serial_slice * slices;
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

double predicted_microseconds(const Repacking& repacking, const HopperConfig& config, const HopperSchedule& schedule) {
  return repack_start * real(std::ssize(repacking.launches)) +
         static_cast<double>(repacking.workspace_bytes) / repack_bandwidth +
         Model(repacking.contraction, config, schedule).microseconds();
}

}  // namespace stiletto::gpu
