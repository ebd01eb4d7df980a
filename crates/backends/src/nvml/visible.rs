//! `CUDA_VISIBLE_DEVICES`, which NVML itself ignores.

/// The devices of `all` that `list` names by index or by the start of a UUID, up to its first item that
/// names none. A MIG instance could be on any of them.
pub(super) fn keep<T>(all: Vec<(String, T)>, list: Option<&str>) -> Vec<(String, T)> {
    let Some(list) = list.filter(|list| !list.contains("MIG-")) else { return all };
    let find = |item: &str| match item.parse::<usize>() {
        Ok(index) => (index < all.len()).then_some(index),
        Err(_) => {
            all.iter().position(|(uuid, _)| item.starts_with("GPU-") && uuid.starts_with(item))
        }
    };
    let kept: Vec<_> = list.split(',').map(str::trim).map_while(find).collect();
    all.into_iter()
        .enumerate()
        .filter(|(index, _)| kept.contains(index))
        .map(|(_, device)| device)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_list_ends_at_its_first_bad_item() {
        let kept = |list| {
            let all = ["GPU-aa", "GPU-bb", "GPU-cc"].map(String::from).into_iter().zip(0..);
            Vec::from_iter(super::keep(all.collect(), list).into_iter().map(|(_, index)| index))
        };
        assert_eq!([kept(None), kept(Some("MIG-1"))], [[0, 1, 2]; 2]);
        assert_eq!([kept(Some("2, 0")), kept(Some("GPU-c,0,-1,1"))], [[0, 2]; 2]);
        assert!(kept(Some("")).is_empty());
    }

    #[test]
    fn mutations_of_the_list() {
        fuzz::Target::new(["1, 0", "GPU-b,0"]).words(&["GPU-", "MIG-"]).run(|input| {
            let all = vec![("GPU-aa".into(), 0), ("GPU-bb".into(), 1)];
            let kept = super::keep(all, Some(&String::from_utf8_lossy(input)));
            assert!(kept.is_sorted_by(|a, b| a.1 < b.1));
            !kept.is_empty()
        });
    }
}
