# `make srpm` builds the source package. Give --with own_rust to use the Rust on the path.
%bcond_with own_rust

# Plugins and drop-in libraries are private: LLVM's packages provide the same names.
%global __provides_exclude_from ^%{_libdir}/tenon/

Name:           tenon
Version:        1.2.0
Release:        1%{?dist}
Summary:        Offload runtime for GPUs and CPUs: command and conformance kit
# The crates that are linked in have licences of their own, which CRATE-LICENSES lists.
License:        MIT OR Apache-2.0
Source0:        tenon-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64 ppc64le riscv64 loongarch64

BuildRequires:  gcc make
%if %{without own_rust}
BuildRequires:  cargo
BuildRequires:  rust >= 1.88
%endif

# What tenon.attr derives for other packages. It cannot here, since it needs the command installed.
%global abi_version %(echo %{version} | cut -d. -f1,2)
%global needs_abi Requires: tenon-abi-1%{?_isa} >= 1.0
%global about Tenon is an offload runtime with a versioned C ABI for device plugins.

%description
%{about}
This package has the command that lists, gates, inspects and tests plugins.

%package libs
Summary:        Offload runtime for GPUs and CPUs: shared library
Provides:       tenon-abi-1 = %{abi_version}
Provides:       tenon-abi-1%{?_isa} = %{abi_version}
Provides:       tenon-ext-foreign-ranges-1
Provides:       tenon-ext-foreign-ranges-1%{?_isa}
Recommends:     tenon-plugin-cpu%{?_isa}

%description libs
%{about}
This package has the runtime, which loads the plugins that it can serve.

%package devel
Summary:        Offload runtime for GPUs and CPUs: development files
Requires:       tenon-libs%{?_isa} = %{version}-%{release}
Requires:       tenon = %{version}-%{release}

%description devel
%{about}
This package has the headers, the files for pkg-config and CMake, and the
generator of a plugin package's dependencies.

%package openmp
Summary:        Offload runtime for GPUs and CPUs: OpenMP library
Requires:       tenon-libs%{?_isa} = %{version}-%{release}
Requires:       tenon-plugin-cpu%{?_isa}

%description openmp
%{about}
This package has a libomptarget for programs built by clang. It is in a private
folder, and a program uses it only when that folder is on its library path.

%package offload
Summary:        Offload runtime for GPUs and CPUs: liboffload library
Requires:       tenon-libs%{?_isa} = %{version}-%{release}
Requires:       tenon-plugin-cpu%{?_isa}

%description offload
%{about}
This package has a library with the interface of LLVM's liboffload. It is in a
private folder, and a program uses it only when that is on its library path.

%package plugin-cpu
Summary:        Offload runtime for GPUs and CPUs: CPU plugin
%{needs_abi}

%description plugin-cpu
%{about}
This package has the plugin that runs kernels on the host's processors.

%package plugin-cuda
Summary:        Offload runtime for GPUs and CPUs: CUDA plugin
%{needs_abi}

%description plugin-cuda
%{about}
This package has the plugin for NVIDIA's GPUs. It opens the driver's library
when it is first used, and offers no device if there is none.

%package plugin-amdgpu
Summary:        Offload runtime for GPUs and CPUs: AMDGPU plugin
%{needs_abi}

%description plugin-amdgpu
%{about}
This package has the plugin for AMD's GPUs. It opens the HIP library when it is
first used, and offers no device if there is none.

%prep
%setup -q

%build
%{?set_build_flags}
export CARGO_HOME="$PWD/cargo-home" CARGO_NET_OFFLINE=true CARGO_PROFILE_RELEASE_DEBUG=line-tables-only
make all CARGO_TARGET_DIR="$PWD/target" STAGE="$PWD/stage"

%install
TENON_RELOCATABLE=no packaging/install-tree stage %{buildroot} %{_prefix} %{_libdir}
install -D -m 644 -t %{buildroot}%{_fileattrsdir} stage/share/tenon/rpm/tenon.attr
rm -r %{buildroot}%{_datadir}/tenon

%check
stage/bin/tenon check stage/lib/tenon/plugins
stage/bin/tenon conform stage/lib/tenon/plugins/libtenon_cpu.so

%files
%license LICENSE-APACHE LICENSE-MIT vendor/CRATE-LICENSES
%doc docs/*
%{_bindir}/tenon
%{_mandir}/man1/*
%{_datadir}/bash-completion/
%{_datadir}/fish/
%{_datadir}/zsh/
%if "%{_lib}" != "lib"
%{_prefix}/lib/tenon/
%endif

%files libs
%license LICENSE-APACHE LICENSE-MIT vendor/CRATE-LICENSES
%{_libdir}/libtenon.so.1
%dir %{_libdir}/tenon
%dir %{_libdir}/tenon/plugins
%if "%{_lib}" != "lib"
%{_libdir}/tenon/prefix
%endif

%files devel
%{_includedir}/tenon/
%{_libdir}/libtenon.so
%{_libdir}/cmake/Tenon/
%{_libdir}/pkgconfig/tenon.pc
%{_mandir}/man3/*
%{_fileattrsdir}/tenon.attr

%files openmp
%license vendor/CRATE-LICENSES
%{_libdir}/tenon/openmp/

%files offload
%license vendor/CRATE-LICENSES
%{_libdir}/tenon/offload/

%files plugin-cpu
%license vendor/CRATE-LICENSES
%{_libdir}/tenon/plugins/libtenon_cpu.so

%files plugin-cuda
%license vendor/CRATE-LICENSES
%{_libdir}/tenon/plugins/libtenon_cuda.so

%files plugin-amdgpu
%license vendor/CRATE-LICENSES
%{_libdir}/tenon/plugins/libtenon_amdgpu.so
