//! Says what a kind of file system can be relied on for.

use rustix::fs::StatFs;

/// The `statfs` type numbers of the local file systems that follow POSIX.
#[cfg(target_os = "linux")]
const LOCAL_TYPES: [u32; 10] = [
    0xef53,     // ext2, ext3 and ext4
    0x58465342, // XFS
    0x9123683e, // Btrfs
    0x2fc12fc1, // ZFS
    0xf2f52010, // F2FS
    0xca451a4e, // bcachefs
    0x3153464a, // JFS
    0x01021994, // tmpfs
    0x858458f6, // ramfs
    0x794c7630, // overlayfs
];

/// Returns whether a folder's times change whenever an entry is added, removed or renamed. FAT, SMB and
/// FUSE do not promise that.
pub fn keeps_folder_times(file_system: &StatFs) -> bool {
    is_local(file_system) || is_nfs(file_system)
}

/// Returns whether the file system is on this machine, and known to follow POSIX.
#[cfg(target_os = "linux")]
pub fn is_local(file_system: &StatFs) -> bool {
    LOCAL_TYPES.contains(&(file_system.f_type as u32))
}

#[cfg(target_os = "linux")]
pub fn is_nfs(file_system: &StatFs) -> bool {
    const NFS_TYPE: u32 = 0x6969;
    file_system.f_type as u32 == NFS_TYPE
}

#[cfg(not(target_os = "linux"))]
fn is_local(file_system: &StatFs) -> bool {
    has_type_name(file_system, "apfs")
}

#[cfg(not(target_os = "linux"))]
pub fn is_nfs(file_system: &StatFs) -> bool {
    has_type_name(file_system, "nfs")
}

#[cfg(not(target_os = "linux"))]
fn has_type_name(file_system: &StatFs, name: &str) -> bool {
    let padded_name = file_system.f_fstypename.map(i8::cast_unsigned);
    padded_name.split(|&byte| byte == 0).next() == Some(name.as_bytes())
}
