#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <mutex>
#include <utility>

namespace stiletto {

// Remembers the values of the most recently used keys, for any number of threads. Keys need only ==: the lists are
// short, and a repeated call finds its key at the front.
template <class Key, class Value>
class Recent {
 public:
  explicit Recent(std::size_t capacity) : capacity_(capacity) {}

  // `make` runs without the lock, so threads that miss together may each call it. The first value is the one kept.
  template <class Make>
  Value get(const Key& key, const Make& make) {
    std::unique_lock lock(mutex_);
    if (!bring_to_front(key)) {
      lock.unlock();
      Value value = make();
      lock.lock();
      if (!bring_to_front(key)) entries_.push_front({key, std::move(value)});
      if (entries_.size() > capacity_) entries_.pop_back();
    }
    return entries_.front().value;
  }

 private:
  struct Entry {
    Key key;
    Value value;
  };

  bool bring_to_front(const Key& key) {
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return false;
    entries_.splice(entries_.begin(), entries_, found);
    return true;
  }

  std::size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace stiletto
