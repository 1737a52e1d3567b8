//! A persistent map whose joins cost only as much as the two sides differ: a Patricia trie.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxBuildHasher;

/// So many joins are remembered, of nodes that span more than the lowest bits of the keys.
const REMEMBERED_JOINS: usize = 1 << 14;
/// A join that has been asked for again outlasts so many others that want its place.
const CHANCES: u8 = 8;
const LEAST_REMEMBERED_DEPTH: u32 = u32::BITS + 1;

/// A value with a least upper bound.
pub(super) trait Join: Clone {
    fn join(&self, other: &Self) -> Self;
    /// A quick test. It may miss that two values are equal.
    fn is(&self, other: &Self) -> bool;

    /// The result of `join`, or what it gave when it was last called for the nodes with these ids.
    fn remembered(_ids: [u64; 2], join: impl FnOnce() -> Trie<Self>) -> Trie<Self> {
        join()
    }
}

impl Join for u64 {
    fn join(&self, other: &Self) -> Self {
        *self.max(other)
    }

    fn is(&self, other: &Self) -> bool {
        self == other
    }

    /// Threads that count on different words learn of different threads in every block. Each block's end
    /// joins such clocks anew, though only their latest entries have changed.
    fn remembered(ids: [u64; 2], join: impl FnOnce() -> Trie<Self>) -> Trie<Self> {
        type Entry = ([u64; 2], Trie<u64>, u8);
        thread_local!(static JOINS: RefCell<Vec<Entry>> = RefCell::new(vec![Entry::default(); REMEMBERED_JOINS]));
        let place = FxBuildHasher.hash_one(ids) as usize % REMEMBERED_JOINS;
        let known = JOINS.with_borrow_mut(|joins| {
            let (_, joined, chances) = Some(&mut joins[place]).filter(|entry| entry.0 == ids)?;
            *chances = CHANCES;
            Some(joined.clone())
        });
        known.unwrap_or_else(|| {
            let joined = join();
            JOINS.with_borrow_mut(|joins| match &mut joins[place] {
                (.., chances @ 1..) => *chances -= 1,
                entry => *entry = (ids, joined.clone(), 0),
            });
            joined
        })
    }
}

#[derive(Clone)]
pub(super) struct Trie<V>(Option<Arc<Node<V>>>);

struct Node<V> {
    /// Some key below. All agree with it above the lowest `depth` bits.
    key: u128,
    depth: u32,
    contents: Contents<V>,
    /// No other node has it.
    id: u64,
    /// The last node that was found to add nothing to this one, and the last that this one added nothing
    /// to. Threads that learn the same by different routes have equal nodes that are not shared.
    above: AtomicU64,
    below: AtomicU64,
}

impl<V> Node<V> {
    fn new(key: u128, depth: u32, contents: Contents<V>) -> Arc<Self> {
        static NODES: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self {
            key,
            depth,
            contents,
            id: NODES.fetch_add(1, Relaxed),
            above: 0.into(),
            below: 0.into(),
        })
    }

    fn is_known_to_cover(&self, other: &Self) -> bool {
        self.id == other.id
            || self.above.load(Relaxed) == other.id
            || other.below.load(Relaxed) == self.id
    }
}

enum Contents<V> {
    Leaf(V),
    Branch([Arc<Node<V>>; 2]),
}

impl<V> Default for Trie<V> {
    fn default() -> Self {
        Self(None)
    }
}

/// The number of low bits that must be ignored for two keys to agree.
fn distance(a: u128, b: u128) -> u32 {
    u128::BITS - (a ^ b).leading_zeros()
}

fn side(key: u128, depth: u32) -> usize {
    (key >> (depth - 1)) as usize & 1
}

impl<V: Join> Trie<V> {
    pub(super) fn of(key: u128, value: V) -> Self {
        Self(Some(Node::new(key, 0, Contents::Leaf(value))))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn get(&self, key: u128) -> Option<&V> {
        let mut node = self.0.as_ref()?;
        loop {
            match &node.contents {
                Contents::Leaf(value) => return (node.key == key).then_some(value),
                Contents::Branch(children) => node = &children[side(key, node.depth)],
            }
        }
    }

    /// The entries whose keys agree with `key` above the lowest `depth` bits.
    pub(super) fn around(&self, key: u128, depth: u32) -> Self {
        let mut node = self.0.as_ref();
        while let Some(above) = node.filter(|node| node.depth > depth) {
            node = half(above, above.depth, side(key, above.depth));
        }
        Self(node.filter(|node| distance(node.key, key) <= depth).cloned())
    }

    /// Visits the entries, except for some that `known` has too.
    pub(super) fn visit_beyond(&self, known: &Self, visit: &mut impl FnMut(u128, &V)) {
        self.0.iter().for_each(|root| visit_beyond(root, known.0.as_ref(), visit));
    }
}

impl<V: Join> Join for Trie<V> {
    fn join(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(a), Some(b)) => Self(Some(merge(a, b))),
            (a, b) => Self(a.clone().or(b.clone())),
        }
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

/// Returns one of the two wherever it can, and then `b` if both will do: so a receiver comes to
/// share its sender's nodes, and their next join is quick.
fn merge<V: Join>(a: &Arc<Node<V>>, b: &Arc<Node<V>>) -> Arc<Node<V>> {
    if let Some([whole, _]) =
        [[b, a], [a, b]].into_iter().find(|[whole, part]| whole.is_known_to_cover(part))
    {
        return whole.clone();
    }
    if a.depth.min(b.depth) < LEAST_REMEMBERED_DEPTH {
        return merge_contents(a, b);
    }
    V::remembered([a.id, b.id], || Trie(Some(merge_contents(a, b)))).0.expect("it has a node")
}

fn merge_contents<V: Join>(a: &Arc<Node<V>>, b: &Arc<Node<V>>) -> Arc<Node<V>> {
    let depth = distance(a.key, b.key).max(a.depth).max(b.depth);
    let contents = match (&a.contents, &b.contents) {
        (Contents::Leaf(x), Contents::Leaf(y)) if depth == 0 => Contents::Leaf(x.join(y)),
        _ => Contents::Branch([0, 1].map(|n| match (half(a, depth, n), half(b, depth, n)) {
            (Some(x), Some(y)) => merge(x, y),
            (x, y) => x.or(y).expect("the two differ in this bit, or one branches at it").clone(),
        })),
    };
    let has_them = |[node, _]: &[&Arc<Node<V>>; 2]| match (&node.contents, &contents) {
        (Contents::Leaf(old), Contents::Leaf(new)) => old.is(new),
        (Contents::Branch(old), Contents::Branch(new)) => {
            (0..2).all(|n| Arc::ptr_eq(&old[n], &new[n]))
        }
        _ => false,
    };
    let Some([whole, part]) = [[b, a], [a, b]].into_iter().find(has_them) else {
        return Node::new(a.key, depth, contents);
    };
    whole.above.store(part.id, Relaxed);
    part.below.store(whole.id, Relaxed);
    whole.clone()
}

/// The part of `node` on side `n` of a branch at `depth`, which is not below it.
fn half<V>(node: &Arc<Node<V>>, depth: u32, n: usize) -> Option<&Arc<Node<V>>> {
    match &node.contents {
        Contents::Branch(children) if node.depth == depth => Some(&children[n]),
        _ => (side(node.key, depth) == n).then_some(node),
    }
}

fn visit_beyond<V>(
    node: &Arc<Node<V>>,
    mut known: Option<&Arc<Node<V>>>,
    visit: &mut impl FnMut(u128, &V),
) {
    while let Some(above) = known.filter(|known| known.depth > node.depth) {
        known = half(above, above.depth, side(node.key, above.depth));
    }
    match &node.contents {
        _ if known.is_some_and(|known| Arc::ptr_eq(known, node)) => {}
        Contents::Leaf(value) => visit(node.key, value),
        Contents::Branch(children) => {
            children.iter().for_each(|child| visit_beyond(child, known, visit))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn joins_agree_with_plain_maps() {
        let mut random = fastrand::Rng::with_seed(1);
        let keys = Vec::from_iter((0..40).map(|_| random.u128(..) >> random.u32(..128)));
        let mut pool = vec![(Trie::default(), BTreeMap::new())];
        for _ in 0..1000 {
            let (key, time) = (keys[random.usize(..keys.len())], random.u64(..9));
            pool.push((Trie::of(key, time), BTreeMap::from([(key, time)])));
            let [(a, a_map), (b, b_map)] =
                [(); 2].map(|()| pool[random.usize(..pool.len())].clone());
            let (joined, mut expected, mut rebuilt) = (a.join(&b), a_map.clone(), a_map);
            b_map.into_iter().for_each(|(key, time)| {
                _ = expected.insert(key, time.max(*expected.get(&key).unwrap_or(&0)))
            });
            assert!(keys.iter().all(|&key| joined.get(key) == expected.get(&key)));
            joined.visit_beyond(&a, &mut |key, &time| _ = rebuilt.insert(key, time));
            assert_eq!(rebuilt, expected);
            let depth = random.u32(..128);
            let (near, is_near) = (joined.around(key, depth), |other| (key ^ other) >> depth == 0);
            assert!(keys.iter().all(|&k| near.get(k) == expected.get(&k).filter(|_| is_near(k))));
            pool.push((joined, expected));
        }
    }
}
