//! Where the nodes of a graph go: in columns from left to right, with few crossings.
//!
//! An edge that skips a column gets a slot in it, so that it passes between the nodes there and not behind them.
//! Edges to one node share their slots, and so run together.

use std::collections::HashMap;

/// A node or, past the last node, a place where an edge passes.
struct Slot {
    column: usize,
    height: f64,
    /// The slots that it is joined to, each with the weight of the edge.
    neighbours: Vec<(usize, f64)>,
    y: f64,
}

pub struct Layout {
    /// Each node's column, and the height of its middle.
    pub nodes: Vec<(usize, f64)>,
    /// For each edge that leads to the right, the height at which it passes each column on its way.
    pub passes: Vec<Option<Vec<f64>>>,
    pub columns: usize,
    pub height: f64,
}

pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub weight: f64,
}

const PASSING_HEIGHT: f64 = 14.0;
const SWEEPS: usize = 6;

/// An edge to an earlier node leads back. Nodes from `first_end` on share the last column.
pub fn lay_out(count: usize, first_end: usize, edges: &[Edge], node_height: f64) -> Layout {
    let mut column = vec![0; count];
    for node in 1..count {
        let before = edges.iter().filter(|edge| edge.to == node && edge.from < node).map(|edge| column[edge.from]);
        column[node] = before.max().unwrap_or(0) + 1;
    }
    let columns = column[..first_end].iter().max().map_or(1, |last| last + 2);
    column[first_end..].fill(columns - 1);

    let slot = |column, height| Slot { column, height, neighbours: Vec::new(), y: 0.0 };
    let mut slots: Vec<Slot> = column.iter().map(|column| slot(*column, node_height)).collect();
    let (mut passes, mut shared) = (Vec::new(), HashMap::new());
    for edge in edges {
        if column[edge.from] >= column[edge.to] {
            passes.push(None);
            continue;
        }
        let mut passing = |at: usize| {
            *shared.entry((edge.to, at)).or_insert_with(|| {
                slots.push(slot(at, PASSING_HEIGHT));
                slots.len() - 1
            })
        };
        let own: Vec<usize> = (column[edge.from] + 1..column[edge.to]).map(&mut passing).collect();
        let way = [&[edge.from], &own[..], &[edge.to]].concat();
        for pair in way.windows(2) {
            slots[pair[0]].neighbours.push((pair[1], edge.weight));
            slots[pair[1]].neighbours.push((pair[0], edge.weight));
        }
        passes.push(Some(own));
    }

    for sweep in 0..SWEEPS {
        // The first sweep has only the columns on the left to go by.
        (0..columns).for_each(|at| settle(&mut slots, if sweep % 2 == 0 { at } else { columns - 1 - at }, sweep == 0));
    }
    let top = slots.iter().map(|slot| slot.y - slot.height / 2.0).fold(f64::INFINITY, f64::min);
    Layout {
        nodes: slots[..count].iter().map(|slot| (slot.column, slot.y - top)).collect(),
        passes: passes.into_iter().map(|own| Some(own?.iter().map(|at| slots[*at].y - top).collect())).collect(),
        columns,
        height: slots.iter().map(|slot| slot.y - top + slot.height / 2.0).fold(0.0, f64::max),
    }
}

/// Stacks a column's slots in the order of their neighbours' mean height, about the mean of those.
fn settle(slots: &mut [Slot], column: usize, only_left: bool) {
    let wanted = |slot: &Slot| {
        let neighbours = slot.neighbours.iter().filter(|(other, _)| !only_left || slots[*other].column < column);
        let (sum, weight) =
            neighbours.fold((0.0, 0.0), |(sum, all), (other, weight)| (sum + slots[*other].y * weight, all + weight));
        if weight > 0.0 { sum / weight } else { slot.y }
    };
    let own = slots.iter().enumerate().filter(|(_, slot)| slot.column == column);
    let mut own: Vec<(usize, f64)> = own.map(|(at, slot)| (at, wanted(slot))).collect();
    own.sort_by(|a, b| a.1.total_cmp(&b.1));
    let middle = own.iter().map(|(_, y)| y).sum::<f64>() / own.len().max(1) as f64;
    let mut y = middle - own.iter().map(|(at, _)| slots[*at].height).sum::<f64>() / 2.0;
    for (at, _) in own {
        slots[at].y = y + slots[at].height / 2.0;
        y += slots[at].height;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_that_skips_a_column_passes_beside_its_node() {
        let edges = [(0, 1), (1, 2), (2, 3), (0, 3), (2, 1), (1, 1)].map(|(from, to)| Edge { from, to, weight: 1.0 });
        let layout = lay_out(4, 3, &edges, 60.0);
        assert_eq!(Vec::from_iter(layout.nodes.iter().map(|(column, _)| *column)), [0, 1, 2, 3]);
        assert_eq!(
            Vec::from_iter(layout.passes.iter().map(|way| way.as_ref().map(Vec::len))),
            [Some(0), Some(0), Some(0), Some(2), None, None]
        );
        let way = layout.passes[3].as_ref().unwrap();
        assert!((0..2).all(|at| (way[at] - layout.nodes[at + 1].1).abs() >= 30.0));
    }
}
