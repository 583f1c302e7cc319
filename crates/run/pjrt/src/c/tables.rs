//! The tables of functions that a plugin gives.

use super::*;

table! { api_assertions;
    /// What `GetPjrtApi` returns. An older plugin's is shorter: see `struct_size`.
    Api("PJRT_Api", "PJRT_") {
        struct_size: usize,
        extension_start: *const Extension_Base,
        pjrt_api_version: Api_Version,
        Error_Destroy: unsafe extern "C" fn(*mut Error_Destroy),
        Error_Message: unsafe extern "C" fn(*mut Error_Message),;

        Error_GetCode Plugin_Initialize Plugin_Attributes Event_Destroy Event_IsReady Event_Error
        Event_Await Event_OnReady Client_Create Client_Destroy Client_PlatformName Client_ProcessIndex
        Client_PlatformVersion Client_Devices Client_AddressableDevices Client_LookupDevice
        Client_LookupAddressableDevice Client_AddressableMemories Client_Compile
        Client_DefaultDeviceAssignment Client_BufferFromHostBuffer DeviceDescription_Id
        DeviceDescription_ProcessIndex DeviceDescription_Attributes DeviceDescription_Kind
        DeviceDescription_DebugString DeviceDescription_ToString Device_GetDescription Device_IsAddressable
        Device_LocalHardwareId Device_AddressableMemories Device_DefaultMemory Device_MemoryStats Memory_Id
        Memory_Kind Memory_DebugString Memory_ToString Memory_AddressableByDevices Executable_Destroy
        Executable_Name Executable_NumReplicas Executable_NumPartitions Executable_NumOutputs
        Executable_SizeOfGeneratedCodeInBytes Executable_GetCostAnalysis Executable_OutputMemoryKinds
        Executable_OptimizedProgram Executable_Serialize LoadedExecutable_Destroy
        LoadedExecutable_GetExecutable LoadedExecutable_AddressableDevices LoadedExecutable_Delete
        LoadedExecutable_IsDeleted LoadedExecutable_Execute Executable_DeserializeAndLoad
        LoadedExecutable_Fingerprint Buffer_Destroy Buffer_ElementType Buffer_Dimensions
        Buffer_UnpaddedDimensions Buffer_DynamicDimensionIndices Buffer_GetMemoryLayout
        Buffer_OnDeviceSizeInBytes Buffer_Device Buffer_Memory Buffer_Delete Buffer_IsDeleted
        Buffer_CopyToDevice Buffer_ToHostBuffer Buffer_IsOnCpu Buffer_ReadyEvent Buffer_UnsafePointer
        Buffer_IncreaseExternalReferenceCount Buffer_DecreaseExternalReferenceCount
        Buffer_OpaqueDeviceMemoryDataPointer CopyToDeviceStream_Destroy CopyToDeviceStream_AddChunk
        CopyToDeviceStream_TotalBytes CopyToDeviceStream_GranuleSize CopyToDeviceStream_CurrentBytes
        TopologyDescription_Create TopologyDescription_Destroy TopologyDescription_PlatformName
        TopologyDescription_PlatformVersion TopologyDescription_GetDeviceDescriptions
        TopologyDescription_Serialize TopologyDescription_Attributes Compile Executable_OutputElementTypes
        Executable_OutputDimensions Buffer_CopyToMemory Client_CreateViewOfDeviceBuffer
        Executable_Fingerprint Client_TopologyDescription Executable_GetCompiledMemoryStats Memory_Kind_Id
        ExecuteContext_Create ExecuteContext_Destroy Buffer_CopyRawToHost
        AsyncHostToDeviceTransferManager_Destroy AsyncHostToDeviceTransferManager_TransferData
        Client_CreateBuffersForAsyncHostToDevice AsyncHostToDeviceTransferManager_RetrieveBuffer
        AsyncHostToDeviceTransferManager_Device AsyncHostToDeviceTransferManager_BufferCount
        AsyncHostToDeviceTransferManager_BufferSize AsyncHostToDeviceTransferManager_SetBufferError
        AsyncHostToDeviceTransferManager_AddMetadata Client_DmaMap Client_DmaUnmap
        Client_CreateUninitializedBuffer Client_UpdateGlobalProcessInfo TopologyDescription_Deserialize
        Client_CreateAliasBuffer Client_FulfillAliasBuffer LoadedExecutable_GetDeviceAssignment
        Client_CreateErrorBuffer AsyncHostToDeviceTransferManager_TransferLiteral Buffer_CopyRawToHostFuture
        Device_PoisonExecution Device_CreateAsyncTrackingEvent AsyncTrackingEvent_Destroy
        Executable_GetCompileOptions Buffer_DonateWithControlDependency Event_Create Event_Set
        Device_GetAttributes Client_Load LoadedExecutable_AddressableDeviceLogicalIds Buffer_Bitcast
        Error_ForEachPayload TopologyDescription_Fingerprint Executable_ParameterMemoryKinds
        Device_ClearMemoryStats TopologyDescription_MakeCanonicalShapeForMemorySpace
        TopologyDescription_GetMemorySpaceKindIds
    }
}

table! { ffi_assertions;
    FFI_Extension("PJRT_FFI_Extension", "") {
        base: Extension_Base,;
        type_register(FFI_Type_Register)
        user_data_add(FFI_UserData_Add)
        register_handler(FFI_Register_Handler_Args)
    }
}

table! { layouts_assertions;
    Layouts_Extension("PJRT_Layouts_Extension", "PJRT_") {
        base: Extension_Base,;
        Layouts_MemoryLayout_Destroy Layouts_MemoryLayout_Serialize Layouts_PJRT_Client_GetDefaultLayout
        Layouts_PJRT_Buffer_MemoryLayout Layouts_PJRT_Topology_GetDefaultLayout
        Layouts_PJRT_Executable_GetOutputLayouts Layouts_PJRT_Executable_GetParameterLayouts
    }
}

table! { shardings_assertions;
    Shardings_Extension("PJRT_Shardings_Extension", "PJRT_") {
        base: Extension_Base,;
        Shardings_PJRT_Executable_ParameterShardings Shardings_PJRT_Executable_OutputShardings
    }
}
