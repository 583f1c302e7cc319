//! What each function takes and gives.

use std::ffi::{c_int, c_void};

use super::*;

arguments! { argument_assertions, "PJRT_";
    Error_Destroy { error: *mut Error }
    Error_Message { error: *const Error, message: *const u8, message_size: usize }
    Error_GetCode { error: *const Error, code: Error_Code }
    Error_ForEachPayload { error: *const Error, visitor: PayloadVisitor, user_arg: *mut c_void }
    Plugin_Initialize {}
    Plugin_Attributes { attributes: *const NamedValue, num_attributes: usize }

    Event_Destroy { event: *mut Event }
    Event_IsReady { event: *mut Event, is_ready: bool }
    Event_Error { event: *mut Event }
    Event_Await { event: *mut Event }
    Event_OnReady {
        event: *mut Event, callback: Option<unsafe extern "C" fn(*mut Error, *mut c_void)>,
        user_arg: *mut c_void,
    }

    Client_Create {
        create_options: *const NamedValue, num_options: usize, kv_get_callback: *const c_void,
        kv_get_user_arg: *mut c_void, kv_put_callback: *const c_void, kv_put_user_arg: *mut c_void,
        client: *mut Client, kv_try_get_callback: *const c_void, kv_try_get_user_arg: *mut c_void,
    }
    Client_Destroy { client: *mut Client }
    Client_PlatformName { client: *mut Client, platform_name: *const u8, platform_name_size: usize }
    Client_ProcessIndex { client: *mut Client, process_index: c_int }
    Client_PlatformVersion { client: *mut Client, platform_version: *const u8, platform_version_size: usize }
    Client_Devices { client: *mut Client, devices: *const *mut Device, num_devices: usize }
    Client_AddressableDevices {
        client: *mut Client, addressable_devices: *const *mut Device, num_addressable_devices: usize,
    }
    Client_LookupDevice { client: *mut Client, id: c_int, device: *mut Device }
    Client_LookupAddressableDevice {
        client: *mut Client, local_hardware_id: c_int, addressable_device: *mut Device,
    }
    Client_AddressableMemories {
        client: *mut Client, addressable_memories: *const *mut Memory, num_addressable_memories: usize,
    }
    Client_Compile {
        client: *mut Client, program: *const Program, compile_options: *const u8,
        compile_options_size: usize, executable: *mut LoadedExecutable,
    }
    Client_DefaultDeviceAssignment {
        client: *mut Client, num_replicas: c_int, num_partitions: c_int, default_assignment_size: usize,
        default_assignment: *mut c_int,
    }
    Client_BufferFromHostBuffer {
        client: *mut Client, data: *const u8, r#type: Buffer_Type, dims: *const i64, num_dims: usize,
        byte_strides: *const i64, num_byte_strides: usize, host_buffer_semantics: HostBufferSemantics,
        device: *mut Device, memory: *mut Memory, device_layout: *const Buffer_MemoryLayout,
        done_with_host_buffer: *mut Event, buffer: *mut Buffer,
    }
    Client_CreateUninitializedBuffer {
        client: *mut Client, shape_dims: *const i64, shape_num_dims: usize, shape_element_type: Buffer_Type,
        shape_layout: *const Buffer_MemoryLayout, device: *mut Device, memory: *mut Memory,
        buffer: *mut Buffer,
    }
    Client_CreateViewOfDeviceBuffer {
        client: *mut Client, device_buffer_ptr: *mut u8, dims: *const i64, num_dims: usize,
        element_type: Buffer_Type, layout: *const Buffer_MemoryLayout, device: *mut Device,
        on_delete_callback: Option<unsafe extern "C" fn(*mut u8, *mut c_void)>,
        on_delete_callback_arg: *mut c_void, stream: isize, buffer: *mut Buffer, memory: *mut Memory,
    }

    DeviceDescription_Id { device_description: *mut DeviceDescription, id: c_int }
    DeviceDescription_ProcessIndex { device_description: *mut DeviceDescription, process_index: c_int }
    DeviceDescription_Attributes {
        device_description: *mut DeviceDescription, num_attributes: usize, attributes: *const NamedValue,
    }
    DeviceDescription_Kind {
        device_description: *mut DeviceDescription, device_kind: *const u8, device_kind_size: usize,
    }
    DeviceDescription_DebugString {
        device_description: *mut DeviceDescription, debug_string: *const u8, debug_string_size: usize,
    }
    DeviceDescription_ToString {
        device_description: *mut DeviceDescription, to_string: *const u8, to_string_size: usize,
    }
    Device_GetDescription { device: *mut Device, device_description: *mut DeviceDescription }
    Device_IsAddressable { device: *mut Device, is_addressable: bool }
    Device_LocalHardwareId { device: *mut Device, local_hardware_id: c_int }
    Device_AddressableMemories { device: *mut Device, memories: *const *mut Memory, num_memories: usize }
    Device_DefaultMemory { device: *mut Device, memory: *mut Memory }
    Device_GetAttributes {
        device: *mut Device, attributes: *const NamedValue, num_attributes: usize,
        device_attributes: *mut c_void, attributes_deleter: Deleter,
    }

    Memory_Id { memory: *mut Memory, id: c_int }
    Memory_Kind { memory: *mut Memory, kind: *const u8, kind_size: usize }
    Memory_Kind_Id { memory: *mut Memory, kind_id: c_int }
    Memory_DebugString { memory: *mut Memory, debug_string: *const u8, debug_string_size: usize }
    Memory_ToString { memory: *mut Memory, to_string: *const u8, to_string_size: usize }
    Memory_AddressableByDevices { memory: *mut Memory, devices: *const *mut Device, num_devices: usize }

    Executable_Destroy { executable: *mut Executable }
    Executable_Name { executable: *mut Executable, executable_name: *const u8, executable_name_size: usize }
    Executable_NumReplicas { executable: *mut Executable, num_replicas: usize }
    Executable_NumPartitions { executable: *mut Executable, num_partitions: usize }
    Executable_NumOutputs { executable: *mut Executable, num_outputs: usize }
    Executable_SizeOfGeneratedCodeInBytes { executable: *mut Executable, size_in_bytes: i64 }
    Executable_Fingerprint {
        executable: *mut Executable, executable_fingerprint: *const u8, executable_fingerprint_size: usize,
    }
    Executable_GetCostAnalysis {
        executable: *mut Executable, num_properties: usize, properties: *const NamedValue,
    }
    Executable_OptimizedProgram { executable: *mut Executable, program: *mut Program }
    Executable_GetCompiledMemoryStats {
        executable: *mut Executable, generated_code_size_in_bytes: i64, argument_size_in_bytes: i64,
        output_size_in_bytes: i64, alias_size_in_bytes: i64, temp_size_in_bytes: i64,
        host_generated_code_size_in_bytes: i64, host_argument_size_in_bytes: i64,
        host_output_size_in_bytes: i64, host_alias_size_in_bytes: i64, host_temp_size_in_bytes: i64,
        peak_memory_in_bytes: i64, total_size_in_bytes: i64, total_allocation_bytes: i64,
        indefinite_allocations: i64, peak_unpadded_heap_bytes: i64,
    }
    Executable_OutputElementTypes {
        executable: *mut Executable, output_types: *const Buffer_Type, num_output_types: usize,
    }
    Executable_OutputDimensions {
        executable: *mut Executable, num_outputs: usize, dims: *const i64, dim_sizes: *const usize,
    }
    Executable_ParameterMemoryKinds {
        executable: *mut Executable, num_parameters: usize, memory_kinds: *const *const u8,
        memory_kind_sizes: *const usize,
    }
    Executable_OutputMemoryKinds {
        executable: *mut Executable, num_outputs: usize, memory_kinds: *const *const u8,
        memory_kind_sizes: *const usize,
    }
    Executable_Serialize {
        executable: *mut Executable, serialized_bytes: *const u8, serialized_bytes_size: usize,
        serialized_executable: *mut c_void, serialized_executable_deleter: Deleter,
    }
    Executable_GetCompileOptions {
        executable: *mut Executable, serialized_bytes: *const u8, serialized_bytes_size: usize,
        serialized_compile_options: *mut c_void, serialized_compile_options_deleter: Deleter,
    }
    Executable_DeserializeAndLoad {
        client: *mut Client, serialized_executable: *const u8, serialized_executable_size: usize,
        loaded_executable: *mut LoadedExecutable, overridden_serialized_compile_options: *const u8,
        overridden_serialized_compile_options_size: usize, load_options: *mut c_void,
    }

    LoadedExecutable_Destroy { executable: *mut LoadedExecutable }
    LoadedExecutable_GetExecutable { loaded_executable: *mut LoadedExecutable, executable: *mut Executable }
    LoadedExecutable_GetDeviceAssignment {
        executable: *mut LoadedExecutable, serialized_bytes: *const u8, serialized_bytes_size: usize,
        serialized_device_assignment: *mut c_void, serialized_device_assignment_deleter: Deleter,
    }
    LoadedExecutable_AddressableDevices {
        executable: *mut LoadedExecutable, addressable_devices: *const *mut Device,
        num_addressable_devices: usize,
    }
    LoadedExecutable_AddressableDeviceLogicalIds {
        executable: *mut LoadedExecutable, addressable_device_logical_ids: *const LogicalDeviceIds,
        num_addressable_device_logical_ids: usize,
    }
    LoadedExecutable_Delete { executable: *mut LoadedExecutable }
    LoadedExecutable_IsDeleted { executable: *mut LoadedExecutable, is_deleted: bool }
    LoadedExecutable_Execute {
        executable: *mut LoadedExecutable, options: *mut ExecuteOptions,
        argument_lists: *const *const *mut Buffer, num_devices: usize, num_args: usize,
        output_lists: *const *mut *mut Buffer, device_complete_events: *mut *mut Event,
        execute_device: *mut Device,
    }
    ExecuteContext_Create { context: *mut ExecuteContext }
    ExecuteContext_Destroy { context: *mut ExecuteContext }

    Buffer_Destroy { buffer: *mut Buffer }
    Buffer_ElementType { buffer: *mut Buffer, r#type: Buffer_Type }
    Buffer_Dimensions { buffer: *mut Buffer, dims: *const i64, num_dims: usize }
    Buffer_UnpaddedDimensions { buffer: *mut Buffer, unpadded_dims: *const i64, num_dims: usize }
    Buffer_DynamicDimensionIndices {
        buffer: *mut Buffer, dynamic_dim_indices: *const usize, num_dynamic_dims: usize,
    }
    Buffer_ToHostBuffer {
        src: *mut Buffer, host_layout: *const Buffer_MemoryLayout, dst: *mut u8, dst_size: usize,
        event: *mut Event,
    }
    Buffer_OnDeviceSizeInBytes { buffer: *mut Buffer, on_device_size_in_bytes: usize }
    Buffer_Delete { buffer: *mut Buffer }
    Buffer_IsDeleted { buffer: *mut Buffer, is_deleted: bool }
    Buffer_CopyToDevice { buffer: *mut Buffer, dst_device: *mut Device, dst_buffer: *mut Buffer }
    Buffer_CopyToMemory { buffer: *mut Buffer, dst_memory: *mut Memory, dst_buffer: *mut Buffer }
    Buffer_IsOnCpu { buffer: *mut Buffer, is_on_cpu: bool }
    Buffer_Device { buffer: *mut Buffer, device: *mut Device }
    Buffer_Memory { buffer: *mut Buffer, memory: *mut Memory }
    Buffer_ReadyEvent { buffer: *mut Buffer, event: *mut Event }
    Buffer_UnsafePointer { buffer: *mut Buffer, buffer_pointer: usize }
    Buffer_IncreaseExternalReferenceCount { buffer: *mut Buffer }
    Buffer_DecreaseExternalReferenceCount { buffer: *mut Buffer }
    Buffer_OpaqueDeviceMemoryDataPointer { buffer: *mut Buffer, device_memory_ptr: *mut u8 }

    TopologyDescription_Create {
        topology_name: *const u8, topology_name_size: usize, create_options: *const NamedValue,
        num_options: usize, topology: *mut TopologyDescription,
    }
    TopologyDescription_Destroy { topology: *mut TopologyDescription }
    Compile {
        topology: *const TopologyDescription, program: *const Program, compile_options: *const u8,
        compile_options_size: usize, client: *mut Client, executable: *mut Executable,
    }

    FFI_Type_Register {
        type_name: *const u8, type_name_size: usize, type_id: i64, type_info: *const FFI_Type_Info,
    }
    FFI_UserData_Add { context: *mut ExecuteContext, user_data: FFI_UserData }

    Layouts_MemoryLayout_Destroy { layout: *mut Layouts_MemoryLayout }
    Layouts_MemoryLayout_Serialize {
        layout: *mut Layouts_MemoryLayout, serialized_bytes: *const u8, serialized_bytes_size: usize,
        serialized_layout: *mut c_void, serialized_layout_deleter: Deleter,
    }
    Layouts_PJRT_Buffer_MemoryLayout { buffer: *mut Buffer, layout: *mut Layouts_MemoryLayout }
    Layouts_PJRT_Client_GetDefaultLayout {
        client: *mut Client, r#type: Buffer_Type, dims: *const i64, num_dims: usize,
        layout: *mut Layouts_MemoryLayout,
    }
    Layouts_PJRT_Executable_GetOutputLayouts {
        executable: *mut Executable, num_outputs: usize, layouts: *const *mut Layouts_MemoryLayout,
    }
    Layouts_PJRT_Executable_GetParameterLayouts {
        executable: *mut Executable, num_parameters: usize, layouts: *const *mut Layouts_MemoryLayout,
    }

    Shardings_PJRT_Executable_ParameterShardings {
        executable: *mut Executable, num_parameters: usize, shardings: *const *const u8,
        sharding_sizes: *const usize,
    }
    Shardings_PJRT_Executable_OutputShardings {
        executable: *mut Executable, num_outputs: usize, shardings: *const *const u8,
        sharding_sizes: *const usize,
    }

    ; unused:
    Device_MemoryStats LoadedExecutable_Fingerprint Buffer_GetMemoryLayout
    CopyToDeviceStream_Destroy CopyToDeviceStream_AddChunk CopyToDeviceStream_TotalBytes
    CopyToDeviceStream_GranuleSize CopyToDeviceStream_CurrentBytes TopologyDescription_PlatformName
    TopologyDescription_PlatformVersion TopologyDescription_GetDeviceDescriptions
    TopologyDescription_Serialize TopologyDescription_Attributes Client_TopologyDescription
    Buffer_CopyRawToHost AsyncHostToDeviceTransferManager_Destroy
    AsyncHostToDeviceTransferManager_TransferData Client_CreateBuffersForAsyncHostToDevice
    AsyncHostToDeviceTransferManager_RetrieveBuffer AsyncHostToDeviceTransferManager_Device
    AsyncHostToDeviceTransferManager_BufferCount AsyncHostToDeviceTransferManager_BufferSize
    AsyncHostToDeviceTransferManager_SetBufferError AsyncHostToDeviceTransferManager_AddMetadata
    Client_DmaMap Client_DmaUnmap Client_UpdateGlobalProcessInfo TopologyDescription_Deserialize
    Client_CreateAliasBuffer Client_FulfillAliasBuffer Client_CreateErrorBuffer
    AsyncHostToDeviceTransferManager_TransferLiteral Buffer_CopyRawToHostFuture Device_PoisonExecution
    Device_CreateAsyncTrackingEvent AsyncTrackingEvent_Destroy Buffer_DonateWithControlDependency
    Event_Create Event_Set Client_Load Buffer_Bitcast TopologyDescription_Fingerprint
    Device_ClearMemoryStats TopologyDescription_MakeCanonicalShapeForMemorySpace
    TopologyDescription_GetMemorySpaceKindIds Layouts_PJRT_Topology_GetDefaultLayout
}
