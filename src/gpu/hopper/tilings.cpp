#include "gpu/hopper/tilings.h"

namespace stiletto::gpu {

// Many widths let the tiles fill the last wave.
std::vector<Tiling> tilings_for(const Reading& reading, bool gates_rows, bool convolves) {
  std::vector<Tiling> tilings;
  const auto add_widths = [&](Tiling tiling, std::initializer_list<int> widths) {
    for (const int width : widths) {
      tiling.piece_columns = width;
      tilings.push_back(tiling);
    }
  };
  if (reading.feed != Feed::nothing) {
    // Few columns need long steps, or a stage would be too short a piece of each row of A.
    for (const int boxes : {1, 2, 4}) {
      if (boxes < 4) {
        add_widths({.slabs = 2, .boxes = boxes}, {192, 176, 160, 128, 96, 64});
        add_widths({.slabs = 2, .cluster_n = 2, .boxes = boxes}, {192, 176, 128});
      }
      add_widths({.slabs = 2, .boxes = boxes}, {32, 16});
      add_widths({.consumers = 1, .slabs = 2, .boxes = boxes}, {32, 16});
      if (gates_rows) continue;
      if (boxes < 4) {
        add_widths({.cluster_m = 2, .boxes = boxes}, {256, 160, 128});
        add_widths({.boxes = boxes}, {256, 224, 192, 160, 144, 128, 96});
        add_widths({.consumers = 3, .boxes = boxes}, {128, 64});
        add_widths({.consumers = 1, .boxes = boxes}, {128, 64});
      }
      add_widths({.boxes = boxes}, {64, 48, 32, 16});
      add_widths({.consumers = 3, .boxes = boxes}, {32, 16});
      add_widths({.consumers = 1, .boxes = boxes}, {32, 16});
      add_widths({.consumers = 1, .resident = 2, .boxes = boxes}, {32, 16});
      add_widths({.resident = 2, .boxes = boxes}, {16});
      if (boxes == 1 || reading.feed != Feed::decoded) continue;
      add_widths({.consumers = 1, .resident = 2, .boxes = boxes, .shifts = 2}, {16});
      add_widths({.consumers = 1, .boxes = boxes, .shifts = 2}, {64, 32, 16});
      add_widths({.boxes = boxes, .shifts = 2}, {16});
    }
    return tilings;
  }
  // A lane must hold both halves of a gate, so each consumer has two bands.
  if (gates_rows) {
    add_widths({.consumers = 1, .slabs = 2}, {32, 16});
    add_widths({.consumers = 1, .slabs = 2, .resident = 2}, {32, 16});
    add_widths({.slabs = 2}, {128, 96, 64, 32, 16});
    return tilings;
  }
  if (reading.run > 0) {
    add_widths({.pieces_across = 2, .cluster_m = 2}, {128});
    add_widths({.pieces_across = 2}, {128});
    add_widths({.slabs = 2}, {128});
  } else {
    add_widths({.cluster_m = 2}, {256, 224});
    add_widths({.consumers = 1}, {112, 80});
    add_widths({}, {256, 240, 232, 224, 208, 200, 184, 176, 168, 152, 144, 136, 112, 80});
    // One instruction must fit the 128 registers that each of 512 threads starts with.
    add_widths({.consumers = 3}, {176, 152, 112, 104, 80});
    add_widths({.consumers = 3, .pieces_across = 2}, {104});
    add_widths({.slabs = 2}, {176, 152, 144, 112, 104, 88});
    add_widths({.slabs = 2, .cluster_n = 2}, {192});
    add_widths({.pieces_across = 2, .cluster_m = 2}, {160, 144});
    add_widths({.consumers = 1, .slabs = 2, .cluster_m = 2, .teams = 2}, {192});
    add_widths({.consumers = 1, .slabs = 2, .teams = 2}, {192});
    add_widths({.consumers = 1, .teams = 2}, {64});
    // Millions of pixels by 64 or 128 channels.
    if (convolves) {
      add_widths({.slabs = 2}, {128, 64});
      add_widths({.consumers = 3}, {192, 128, 64});
      add_widths({.consumers = 1}, {256, 192});
      add_widths({.consumers = 1, .teams = 2}, {256});
      add_widths({.consumers = 1, .slabs = 2, .teams = 2}, {128, 64});
      add_widths({.consumers = 1, .slabs = 4, .teams = 2}, {64});
    }
  }
  add_widths({.cluster_m = 2}, {192, 160, 96});
  add_widths({}, {192, 160, 128, 96, 64, 48, 32, 16});
  add_widths({.consumers = 1}, {96, 64, 32, 16});
  add_widths({.consumers = 1, .resident = 2}, {64, 32, 16});
  return tilings;
}

}  // namespace stiletto::gpu
