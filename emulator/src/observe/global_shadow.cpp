#include "observe/global_shadow.h"

#include "base/hash.h"

void GlobalShadow::clean_up() {
  for (Record** chunk : chunks_) *chunk = nullptr;
  chunks_.clear();
  slabs_.resize(min<u64>(slabs_.size(), kKeptSlabs));
  slabs_used_ = member_count_ = 0;
  room_ = room_end_ = 0;
  unused_ = nullptr;
  recent_members_.clear();
  recent_polls_.clear();
}

[[gnu::noinline]] void GlobalShadow::take_slab() {
  if (slabs_used_ == slabs_.size()) {
    slabs_.push_back(map_pages(kSlabBytes));
    // A small launch should not hold a huge page.
    const u64 skipped = slabs_used_ ? 0 : kHugePage / 4;
    prefer_huge_pages(slabs_.back().get() + skipped, kSlabBytes - skipped);
  }
  room_ = uintptr_t(slabs_[slabs_used_++].get());
  room_end_ = room_ + kSlabBytes;
}

[[gnu::noinline]] void GlobalShadow::add_chunk(Record*& chunk) {
  chunks_.push_back(&chunk);
  // The padding keeps the lines of a matrix's column out of one set of the host's cache.
  chunk = static_cast<Record*>(memset(allocate<Record>(kChunk + 2), 0, kChunk * sizeof(Record)));
}

Record& GlobalShadow::add_after(Record& first, const Record& record) {
  Record* const place = unused_ ? unused_ : allocate<Record>();
  if (unused_) unused_ = unused_->next;
  *place = record;
  place->next = first.next;
  return *(first.next = place);
}

[[gnu::always_inline]] void GlobalShadow::add_read(Record& first, const Record& read, u64 bytes) {
  if (!first.bytes) return void((first = read).bytes = bytes);
  const bool cut_off = is_cut_off(read);
  Record* same = nullptr;
  for (Record* record = &first; record; record = record->next) {
    if (is_cut_off(*record)) {
      bytes &= ~record->bytes;
      if (cut_off && record->stamp.instruction() == read.stamp.instruction()) same = record;
    } else if (record->workgroup == read.workgroup && record->stamp.word == read.stamp.word) {
      same = record;
    }
  }
  if (same) same->bytes |= bytes;
  if (same || !bytes) return;
  add_after(first, read).bytes = bytes;
  if (!cut_off) compact(first, read.workgroup);
}

void GlobalShadow::drop_empty(Record& first) {
  for (Record* kept = &first; Record* const following = kept->next;) {
    if (kept->bytes && following->bytes) {
      kept = following;
      continue;
    }
    if (kept->bytes)
      kept->next = following->next;
    else
      *kept = *following;
    following->next = unused_;
    unused_ = following;
  }
}

static Hash hash_of(const Record& record, const void* place) {
  Hash hash;
  for (u64 word : {record.bytes, u64(place), record.stamp.word, u64{record.workgroup}}) hash.add_word(word);
  return hash;
}

// Neighbouring lines mostly get the same member after the same ones, and then share it.
Record* GlobalShadow::chain(Record member, Record* earlier) {
  member.next = earlier;
  recent_members_.resize(kRecent);
  Record*& recent = recent_members_[hash_of(member, earlier).value % kRecent];
  if (recent && !memcmp(recent, &member, sizeof member)) return recent;
  if (is_full()) return earlier;
  ++member_count_;
  return recent = &(*allocate<Record>() = member);
}

// At most one of the two is a crowd already.
void GlobalShadow::gather(Record& crowd, const Record& other) {
  const Record member = other.is_crowd() ? crowd : other;
  if (crowd.is_crowd() && member.manner.touch() == Touch::Read && member.manner.scope() != Scope::None) {
    // A wave that polls would join again and again.
    const u64 hash = hash_of(member, &crowd).value;
    recent_polls_.resize(4 * kRecent);
    u64& recent = recent_polls_[hash % recent_polls_.size()];
    if (recent == hash && !(member.bytes & ~crowd.bytes)) return;
    recent = hash;
  }
  Record* const earlier = other.is_crowd()   ? other.members
                          : crowd.is_crowd() ? crowd.members
                                             : chain(crowd, nullptr);
  crowd.members = chain(member, earlier);
  crowd.workgroup = Record::kCrowd;
  crowd.bytes |= other.bytes;
}

void GlobalShadow::compact(Record& first, u32 running) {
  for (Record* one = &first; one->next; one = one->next) {
    if (!one->bytes || one->workgroup == running) continue;
    const bool cut_off = is_cut_off(*one), shares = !one->manner.overwrites();
    // It joins the crowd that there is, before it could start another.
    for (Record* other = one->next; other && !cut_off; other = other->next) {
      if (!other->is_crowd() || !other->bytes || other->manner != one->manner) continue;
      gather(*one, *other);
      other->bytes = 0;
    }
    for (Record* other = one->next; other; other = other->next) {
      if (!other->bytes || other->manner != one->manner || other->workgroup == running ||
          is_cut_off(*other) != cut_off)
        continue;
      // Whatever meets an access that is cut off races with it, so its epoch no longer matters.
      if (cut_off && other->stamp.instruction() == one->stamp.instruction() && other->share == one->share &&
          other->agreed == one->agreed) {
        one->bytes |= std::exchange(other->bytes, 0);
      } else if (cut_off && shares) {
        other->bytes &= ~one->bytes;
      } else if (shares) {
        gather(*one, *other);
        other->bytes = 0;
      }
    }
  }
  drop_empty(first);
}
