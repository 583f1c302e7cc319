//! How much memory the process can fill before it is killed.

use std::fs;
use std::path::Path;

/// Main memory and swap: the machine's, or as much of each as the process's cgroup allows.
pub(super) fn memory_limit() -> usize {
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    within_cgroup(of_machine(), &membership, Path::new("/sys/fs/cgroup"))
}

#[derive(Clone, Copy)]
struct Room {
    memory: usize,
    swap: usize,
}

fn of_machine() -> Room {
    // SAFETY: the structure is plain numbers, and `sysinfo` writes nothing else.
    let (status, info) = unsafe {
        let mut info: libc::sysinfo = std::mem::zeroed();
        (libc::sysinfo(&mut info), info)
    };
    let unit = info.mem_unit as usize;
    match status {
        0 => Room { memory: info.totalram as usize * unit, swap: info.totalswap as usize * unit },
        _ => Room { memory: usize::MAX, swap: 0 },
    }
}

/// `membership` has a line `NUMBER:CONTROLLERS:PATH` for each hierarchy. Version 2 names no controller.
fn within_cgroup(mut room: Room, membership: &str, mount: &Path) -> usize {
    let mut together = usize::MAX;
    for (controllers, path) in membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')) {
        // Every ancestor's limit binds. A container may see its own group as the root, and no deeper.
        let least = |file: &str| {
            let groups = Path::new(path.trim_start_matches('/')).ancestors();
            let texts =
                groups.flat_map(|group| fs::read_to_string(mount.join(controllers).join(group).join(file)));
            texts.filter_map(|text| text.trim().parse().ok()).min().unwrap_or(usize::MAX)
        };
        if controllers.is_empty() {
            room.memory = room.memory.min(least("memory.max"));
            room.swap = room.swap.min(least("memory.swap.max"));
        } else if controllers.split(',').any(|controller| controller == "memory") {
            room.memory = room.memory.min(least("memory.limit_in_bytes"));
            together = least("memory.memsw.limit_in_bytes");
        }
    }
    room.memory.saturating_add(room.swap).min(together)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(membership: &str, files: &[(&str, &str)]) -> usize {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        within_cgroup(Room { memory: 1000, swap: 50 }, membership, mount.path())
    }

    #[test]
    fn the_lowest_limit_of_a_group_and_its_ancestors_binds() {
        assert_eq!(limit("", &[]), 1050);
        assert_eq!(limit("0::/job\n", &[("job/memory.max", "max")]), 1050);
        assert_eq!(limit("0::/job\n", &[("job/memory.max", "5000")]), 1050);
        let nested =
            [("job/memory.max", "300"), ("job/step/memory.max", "400"), ("job/memory.swap.max", "7")];
        assert_eq!(limit("0::/job/step\n", &nested), 307);
    }

    #[test]
    fn version_1_limits_memory_and_swap_together() {
        let membership = "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/\n";
        assert_eq!(limit(membership, &[("memory/memory.limit_in_bytes", "200")]), 250);
        let both = [("memory/memory.limit_in_bytes", "200"), ("memory/memory.memsw.limit_in_bytes", "210")];
        assert_eq!(limit(membership, &both), 210);
    }
}
